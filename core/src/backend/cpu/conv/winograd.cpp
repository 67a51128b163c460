#include "backend/cpu/conv/grid.h"
#include "backend/cpu/conv/tiling.h"

// 36 multiplications for each 4x4 pixels and pair of channels, in place of 144. A block of tiles is
// transformed, multiplied and restored while it is in one core's cache.

namespace candor::detail::cpu {
namespace {

class Winograd {
 public:
  explicit Winograd(const Convolution& convolution)
      : c_(convolution),
        depth_(c_.source()[3]),
        columns_(c_.target()[3]),
        block_tiles_(depth_ > 128 ? 2 * whole_rows : whole_rows),
        loops_(&product_loops(columns_)),
        tiling_(c_),
        grid_(threads_for(tiling_.count() * tile_points * depth_ * columns_), tiling_.count(),
              columns_, columns_at_once(), *loops_),
        packed_(*loops_, depth_, grid_.block_columns()),
        weights_(*loops_, 1, packed_.floats, 0),
        outputs_(*loops_, block_tiles_, std::max(depth_, grid_.block_columns()), weights_.end()),
        inputs_(*loops_, block_tiles_, std::max(depth_, grid_.block_columns()),
                outputs_.offset + outputs_.plane_step),
        own_floats_(std::max(inputs_.end(), weights_.end() + c_.taps() * packed_.floats)) {}

  std::int64_t scratch_floats() const { return grid_.parts() * own_floats_; }

  void operator()(const Factors& io) const {
    const auto scratch = [&](int part) { return io.scratch + part * own_floats_; };
    grid_.run(
        [&](int part, Range columns) { transform_weights(io.second, columns, scratch(part)); },
        [&](int part, Range columns, std::int64_t chunk) {
          Range{0, tiling_.count()}
              .share(chunk, grid_.row_chunks(), 8)
              .in_blocks(block_tiles_,
                         [&](Range tiles) { convolve(io, tiles, columns, scratch(part)); });
        });
  }

 private:
  /// Each block of columns transforms the tiles again, so it is as wide as the weights allow. Those
  /// of a deep one outgrow the core's cache, and are fetched ahead.
  std::int64_t columns_at_once() const { return divide_up(depth_ > 256 ? 16'384 : 65'536, depth_); }

  void transform_weights(const float* weights, Range columns, float* scratch) const {
    float* taps = scratch + weights_.end();  // Where the tiles will be.
    for (std::int64_t tap = 0; tap < c_.taps(); ++tap) {
      pack_tap(c_, *loops_, weights, tap, columns, packed_, taps + tap * packed_.floats);
    }
    loops_->transform_weights(c_.window.width().size, taps, packed_.floats, weights_.at(scratch));
  }

  void convolve(const Factors& io, Range tiles, Range columns, float* scratch) const {
    const Range next{tiles.end, tiles.end + tiles.size()};
    const auto in_target = [&](const float* tensor) {
      return tiling_.of_target(columns.size() == columns_ ? tensor : nullptr, next);
    };
    const auto unless_result = [&](const float* tensor) {
      return tensor != io.result ? tensor : nullptr;
    };
    Lookahead ahead(
        {tiling_.of_source(io.first, next), in_target(io.result),
         in_target(unless_result(io.epilogue.addend)), in_target(unless_result(io.epilogue.mask))},
        std::min(depth_, columns_) / 16);
    const std::int64_t uncached_weights = packed_.floats > 4096 ? packed_.floats : 0;
    loops_->transform_images(tiling_.in_source(tiles, depth_, ahead.for_transform()), io.first,
                             inputs_.at(scratch));
    for (std::int64_t point = 0; point < tile_points; ++point) {
      loops_->multiply_matrices(
          {.rows = tiles.size(),
           .columns = round_up(columns.size(), loops_->lanes),
           .depth = depth_,
           .left = inputs_.plane(scratch, point),
           .left_row_step = inputs_.row_step,
           .left_depth_step = 1,
           .right = packed_.at(weights_.plane(scratch, point)),
           .result = outputs_.plane(scratch, point),
           .result_row_step = outputs_.row_step,
           .accumulate = false,
           .ahead = {weights_.plane(scratch, (point + 1) % tile_points), uncached_weights},
           .also_ahead = ahead.for_product(point)});
    }
    loops_->restore_images(tiling_.in_target(tiles, columns.size(), ahead.for_transform()),
                           outputs_.at(scratch), moved(io.epilogue, columns.begin, columns.begin),
                           io.result + columns.begin);
  }

  Convolution c_;
  std::int64_t depth_;
  std::int64_t columns_;
  std::int64_t block_tiles_;
  const ProductLoops* loops_;
  Tiling tiling_;
  Grid grid_;
  PanelLayout packed_;
  PlaneLayout weights_;
  PlaneLayout
      outputs_;  ///< Each plane overwrites the input before its own, which is still in cache.
  PlaneLayout inputs_;
  std::int64_t own_floats_;
};

}  // namespace

Algorithm winograd(const Convolution& convolution) {
  const Winograd algorithm(convolution);
  return {algorithm, algorithm.scratch_floats(), "winograd"};
}

}  // namespace candor::detail::cpu
