#include "backend/cpu/conv/gradient_tasks.h"
#include "backend/cpu/conv/tiling.h"

// The transformed images times the transformed gradients, summed over the tiles, are the gradient
// of the transformed weights. The images are transformed again rather than kept from the forward
// pass: they would be 2.25 times as large, and come from main memory.

namespace candor::detail::cpu {
namespace {

class WinogradGradient {
 public:
  explicit WinogradGradient(const Convolution& convolution)
      : c_(convolution),
        channels_(convolution.x[3]),
        filters_(convolution.y[3]),
        loops_(&product_loops(filters_)),
        tiling_(convolution),
        threads_(threads_for(tiling_.count() * tile_points * channels_ * filters_)),
        cut_(cut_for(static_cast<double>(tiling_.count()))),
        sums_(*loops_, cut_.rows, cut_.columns, 0),
        inputs_(*loops_, block_tiles, cut_.rows, sums_.end()),
        gradients_(*loops_, block_tiles, cut_.columns, inputs_.end()),
        tasks_(threads_, cut_, c_, gradients_.end()) {}

  std::int64_t scratch_floats() const { return tasks_.scratch_floats(); }

  void operator()(const Factors& io) const {
    tasks_.run(io, [&](const Piece& piece, std::int64_t share, float* gradient, float* scratch) {
      const Range tiles = Range{0, tiling_.count()}.share(share, tasks_.shares());
      if (tiles.size() == 0) add_tiles(io, piece, tiles, false, scratch);
      tiles.in_blocks(block_tiles, [&](Range some) {
        add_tiles(io, piece, some, some.begin > tiles.begin, scratch);
      });
      Planes row = sums_.at(scratch);
      for (std::int64_t channel = piece.rows.begin; channel < piece.rows.end; ++channel) {
        loops_->restore_weights(c_.window.width().size, row, piece.columns.size(),
                                channels_ * filters_,
                                gradient + channel * filters_ + piece.columns.begin);
        row.data += row.row_step;
      }
    });
  }

 private:
  using Piece = GradientTasks::Piece;
  static constexpr std::int64_t side = 128;
  static constexpr std::int64_t block_tiles = 32;

  GradientCut cut_for(double tiles) const {
    return GradientCut::cheapest(threads_, {channels_, filters_}, {side, side},
                                 {tiles * tile_points / 32, tiles * 16, 20});
  }

  void add_tiles(const Factors& io, const Piece& piece, Range tiles, bool accumulate,
                 float* scratch) const {
    const Range next{tiles.end, tiles.end + block_tiles};
    Lookahead ahead(
        {tiling_.of_source(piece.rows.size() == channels_ ? io.first : nullptr, next),
         tiling_.of_target(piece.columns.size() == filters_ ? io.second : nullptr, next)},
        std::min(channels_, filters_) / 16);
    loops_->transform_images(tiling_.in_source(tiles, piece.rows.size(), ahead.for_transform()),
                             io.first + piece.rows.begin, inputs_.at(scratch));
    loops_->transform_gradients(
        tiling_.in_target(tiles, piece.columns.size(), ahead.for_transform()),
        io.second + piece.columns.begin, gradients_.at(scratch));
    for (std::int64_t point = 0; point < tile_points; ++point) {
      loops_->multiply_matrices(
          {.rows = piece.rows.size(),
           .columns = round_up(piece.columns.size(), loops_->lanes),
           .depth = tiles.size(),
           .left = inputs_.plane(scratch, point),
           .left_row_step = 1,
           .left_depth_step = inputs_.row_step,
           .right = {gradients_.plane(scratch, point), gradients_.row_step, loops_->panel_width},
           .result = sums_.plane(scratch, point),
           .result_row_step = sums_.row_step,
           .accumulate = accumulate,
           .ahead = ahead.for_product(point)});
    }
  }

  Convolution c_;
  std::int64_t channels_;
  std::int64_t filters_;
  const ProductLoops* loops_;
  Tiling tiling_;
  Partition threads_;
  GradientCut cut_;
  PlaneLayout sums_;
  PlaneLayout inputs_;
  PlaneLayout gradients_;
  GradientTasks tasks_;
};

}  // namespace

Algorithm winograd_kernel_gradient(const Convolution& convolution) {
  const WinogradGradient algorithm(convolution);
  return {algorithm, algorithm.scratch_floats(), "winograd"};
}

}  // namespace candor::detail::cpu
