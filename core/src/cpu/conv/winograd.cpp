#include "cpu/conv/tiling.h"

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
        loops_(&product_loops(columns_)),
        tiling_(c_),
        grid_(threads_for(tiling_.count() * tile_points * depth_ * columns_), tiling_.count(),
              columns_, loops_->panel_width, 1),
        block_columns_(std::min(
            {columns_, grid_.most_columns(), round_up(divide_up(tune("WC", 16384), depth_), 64)})),
        block_tiles_(tune("WT", whole_rows)),
        packed_(*loops_, depth_, block_columns_),
        weights_(*loops_, 1, packed_.floats, 0),
        outputs_(*loops_, block_tiles_, std::max(depth_, block_columns_), weights_.end()),
        inputs_(*loops_, block_tiles_, std::max(depth_, block_columns_),
                outputs_.offset + outputs_.plane_step),
        own_floats_(std::max(inputs_.end(), weights_.end() + c_.taps() * packed_.floats)) {}

  std::int64_t scratch_floats() const { return grid_.parts() * own_floats_; }

  void operator()(const Factors& io) const {
    grid_.run([&](int part, std::int64_t share, Range columns) {
      float* scratch = io.scratch + part * own_floats_;
      const Range tiles = Range{0, tiling_.count()}.share(share, grid_.row_shares(), 4);
      columns.in_blocks(block_columns_, [&](Range block) {
        transform_weights(io.second, block, scratch);
        tiles.in_blocks(block_tiles_, [&](Range some) { convolve(io, some, block, scratch); });
      });
    });
  }

 private:
  void transform_weights(const float* weights, Range columns, float* scratch) const {
    float* taps = scratch + weights_.end();  // Where the tiles will be.
    for (std::int64_t tap = 0; tap < c_.taps(); ++tap) {
      pack_tap(c_, *loops_, weights, tap, columns, packed_, taps + tap * packed_.floats);
    }
    loops_->transform_weights(c_.window.size.width, taps, packed_.floats, weights_.at(scratch));
  }

  void convolve(const Factors& io, Range tiles, Range columns, float* scratch) const {
    loops_->transform_images(tiling_.in_source(tiles, depth_), io.first, inputs_.at(scratch));
    const auto in_target = [&](const float* tensor) {
      return Lookahead(columns.size() == columns_ ? tensor : nullptr, c_.target(), tiles,
                       tiling_.count(), 0);
    };
    const auto unless_result = [&](const float* tensor) {
      return tensor != io.result ? tensor : nullptr;
    };
    std::array ahead{
        Lookahead(io.first, c_.source(), {tiles.end, tiles.end + block_tiles_}, tiling_.count(), 1),
        in_target(io.result), in_target(unless_result(io.epilogue.addend)),
        in_target(unless_result(io.epilogue.mask))};
    for (std::int64_t point = 0; point < tile_points; ++point) {
      for (Lookahead& tensor : ahead) tensor.advance();
      loops_->multiply_matrices({.rows = tiles.size(),
                                 .columns = round_up(columns.size(), loops_->lanes),
                                 .depth = depth_,
                                 .left = inputs_.plane(scratch, point),
                                 .left_row_step = inputs_.row_step,
                                 .left_depth_step = 1,
                                 .right = packed_.at(weights_.plane(scratch, point)),
                                 .result = outputs_.plane(scratch, point),
                                 .result_row_step = outputs_.row_step,
                                 .accumulate = false});
    }
    loops_->restore_images(tiling_.in_target(tiles, columns.size()), outputs_.at(scratch),
                           moved(io.epilogue, columns.begin, columns.begin),
                           io.result + columns.begin);
  }

  Convolution c_;
  std::int64_t depth_;
  std::int64_t columns_;
  const ProductLoops* loops_;
  Tiling tiling_;
  Grid grid_;
  std::int64_t block_columns_;
  std::int64_t block_tiles_;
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
