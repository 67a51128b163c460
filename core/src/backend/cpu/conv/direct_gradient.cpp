#include <span>
#include <utility>

#include "backend/cpu/conv/gradient_tasks.h"
#include "backend/cpu/conv/regions.h"

// A kernel's gradient is the product of the patches, transposed, with the result's gradient. Both
// are staged a block of pixels at a time, as rows far apart in memory would evict each other.
// Patches of few channels stay in place, as staging them would cost nearly as much as using them.

namespace candor::detail::cpu {
namespace {

class DirectGradient {
 public:
  explicit DirectGradient(const Convolution& convolution)
      : filters_(convolution.y[-1]),
        streams_(convolution.streams()),
        pixels_(convolution.y.without(-1).elements()),
        depth_(convolution.taps() * convolution.x[-1]),
        stride_down_(convolution.window.height().stride),
        loops_(&product_loops(filters_)),
        pairs_(paired_loops(convolution)),
        stage_rows_(pairs_ != nullptr ? pairs_->pair_rows : loops_->copy_rows),
        reads_in_place_(pairs_ == nullptr && suits_reading_in_place(convolution)),
        regions_(regions_of(convolution)),
        threads_(threads_for((terms_of(regions_) + depth_) * round_up(filters_, loops_->lanes))),
        cut_(cut_of(convolution)),
        patch_step_(staggered(cut_.rows)),
        block_rows_(is_on_tiles(convolution)
                        ? most_pixels
                        : std::clamp<std::int64_t>(block_floats / patch_step_, 32, most_pixels)),
        block_pixels_(pairs_ != nullptr ? 2 * block_rows_ : block_rows_),
        staged_(*loops_, block_rows_, cut_.columns),
        tasks_(threads_, cut_, convolution, staged_.floats + block_rows_ * patch_step_),
        fetches_patches_(cut_.rows >= convolution.x[-1]) {}

  std::int64_t scratch_floats() const { return tasks_.scratch_floats(); }

  void operator()(const Factors& io) const {
    tasks_.run(io, [&](const Piece& piece, std::int64_t share, float* gradient, float* scratch) {
      if (reads_in_place_) return sum_in_place(io, piece, share, gradient, scratch);
      bool is_begun = false;
      for (const Region& region : regions_) {
        const std::int64_t rows = rows_met(region, piece.rows);
        if (rows == 0) continue;
        if (rows < piece.rows.size()) {
          std::fill_n(scratch + staged_.floats, block_rows_ * patch_step_, 0.0F);
        }
        Range{0, region.pixels()}
            .share(share, tasks_.shares())
            .in_blocks(block_pixels_, [&](Range pixels) {
              const std::array ahead = stage(io, region, pixels, piece, scratch);
              multiply(piece, pixels.size(), scratch, gradient, std::exchange(is_begun, true),
                       ahead);
            });
      }
      if (!is_begun) multiply(piece, 0, scratch, gradient, false);
    });
  }

 private:
  using Piece = GradientTasks::Piece;
  static constexpr std::int64_t side = 256;
  static constexpr std::int64_t most_pixels = 128;
  static constexpr std::int64_t block_floats = 40'000;

  GradientCut cut_of(const Convolution& c) const {
    const auto pixels = static_cast<double>(pixels_);
    const std::int64_t rows = is_on_tiles(c) ? 3 * side : side;
    return GradientCut::cheapest(threads_, {depth_, filters_},
                                 {depth_ <= rows + rows / 4 ? depth_ : rows, side},
                                 {pixels / (is_on_tiles(c) ? 256 : 32), pixels / 3, 1.5});
  }

  /// A border's pixels are too scattered.
  bool fetches(const Region& region) const { return streams_ && 4 * region.pixels() >= pixels_; }

  static Range overlap(const Run& run, Range rows) {
    return {std::max(run.row, rows.begin), std::min(run.row + run.length, rows.end)};
  }

  static std::int64_t rows_met(const Region& region, Range rows) {
    std::int64_t count = 0;
    for (const Run& run : region.runs) {
      count += std::max<std::int64_t>(0, overlap(run, rows).size());
    }
    return count;
  }

  /// Rows of pixels are long, and a pixel's channels are too few to evict the next one's.
  static bool suits_reading_in_place(const Convolution& c) {
    const std::int64_t pixel_step = c.x[-1] * c.window.width().stride;
    if (c.window.axes == Window::Axes{}) return pixel_step <= 192;
    return c.x[-1] >= 16 && pixel_step <= 128 && c.y[-2] >= (c.y[-1] <= 32 ? 16 : most_pixels);
  }

  void stage_gradients(const Factors& io, Range columns, std::int64_t pixels,
                       const std::int64_t* places, float* scratch) const {
    staged_.for_each(columns, scratch, [&](Range panel, float* to) {
      stage_rows_({pixels, panel.size(), io.second + panel.begin, 0, to, staged_.width, places});
    });
  }

  /// The gradients of some pixels, where they lie if they are a panel already.
  Panels gradients_of(const Factors& io, Range columns, std::span<const std::int64_t> places,
                      float* scratch) const {
    const std::int64_t pixels = std::ssize(places);
    if (filters_ == staged_.width && places.back() - places.front() == (pixels - 1) * filters_) {
      return staged_.at(io.second + places.front());
    }
    stage_gradients(io, columns, pixels, places.data(), scratch);
    return staged_.at(scratch);
  }

  void sum_in_place(const Factors& io, const Piece& piece, std::int64_t share, float* gradient,
                    float* scratch) const {
    multiply(piece, 0, scratch, gradient, false);
    for (const Region& region : regions_) {
      Range{0, region.pixels()}
          .share(share, tasks_.shares())
          .in_blocks(block_pixels_, [&](Range pixels) {
            add_in_place(io, region, pixels, piece, gradient, scratch);
          });
    }
  }

  void add_in_place(const Factors& io, const Region& region, Range pixels, const Piece& piece,
                    float* gradient, float* scratch) const {
    std::array<std::int64_t, most_pixels> patches;
    std::array<std::int64_t, most_pixels> places;
    region.locate(pixels.begin, pixels.size(), patches.data(), places.data());
    const Panels right =
        gradients_of(io, piece.columns, std::span(places).first(pixels.size()), scratch);
    for (std::int64_t first = 0, end = 1; first < pixels.size(); first = end++) {
      // The patches up to `end` are evenly spaced.
      const std::int64_t step = end < pixels.size() ? patches[end] - patches[first] : 0;
      while (end < pixels.size() && patches[end] - patches[end - 1] == step) ++end;
      // What lies as far ahead as this block is long.
      const auto later = [&](const float* tensor, std::span<const std::int64_t> offsets) {
        if (!fetches(region)) return Ahead();
        return Ahead{after(tensor, offsets, pixels).start + (offsets[first] - offsets[0]),
                     offsets[end - 1] - offsets[first]};
      };
      Ahead gradients = cut_.columns == filters_ ? later(io.second, places) : Ahead();
      for (const Run& run : region.runs) {
        const Range rows = overlap(run, piece.rows);
        if (rows.size() <= 0) continue;
        const bool is_new = &run == &region.runs.back() || stride_down_ > 1;
        loops_->multiply_matrices(
            {.rows = rows.size(),
             .columns = piece.columns.size(),
             .depth = end - first,
             .left = io.first + (patches[first] + run.offset + (rows.begin - run.row)),
             .left_row_step = 1,
             .left_depth_step = step,
             .right = staged_.at(right.data + first * staged_.width),
             .result = gradient + rows.begin * filters_ + piece.columns.begin,
             .result_row_step = filters_,
             .accumulate = true,
             .ahead = is_new ? later(io.first + run.offset, patches) : Ahead(),
             .also_ahead = std::exchange(gradients, {})});
      }
    }
  }

  /// Returns what follows those pixels on each side, where the piece will want all of that.
  std::array<Ahead, 2> stage(const Factors& io, const Region& region, Range pixels,
                             const Piece& piece, float* scratch) const {
    std::array<std::int64_t, 2 * most_pixels> patches;
    std::array<std::int64_t, 2 * most_pixels> places;
    region.locate(pixels.begin, pixels.size(), patches.data(), places.data());
    stage_gradients(io, piece.columns, pixels.size(), places.data(), scratch);
    for (const Run& run : region.runs) {
      const Range rows = overlap(run, piece.rows);
      if (rows.size() <= 0) continue;
      stage_rows_({pixels.size(), rows.size(), io.first + run.offset + (rows.begin - run.row), 0,
                   scratch + staged_.floats + (rows.begin - piece.rows.begin), patch_step_,
                   patches.data()});
    }
    if (!fetches(region)) return {};
    return {
        fetches_patches_ ? after(io.first + region.runs.back().offset, patches, pixels) : Ahead(),
        cut_.columns == filters_ ? after(io.second, places, pixels) : Ahead()};
  }

  void multiply(const Piece& piece, std::int64_t pixels, float* scratch, float* gradient,
                bool accumulate, std::array<Ahead, 2> ahead = {}) const {
    const auto product = pairs_ != nullptr ? pairs_->multiply_matrices : loops_->multiply_matrices;
    product({.rows = piece.rows.size(),
             .columns = piece.columns.size(),
             .depth = pairs_ != nullptr ? divide_up(pixels, 2) : pixels,
             .left = scratch + staged_.floats,
             .left_row_step = 1,
             .left_depth_step = patch_step_,
             .right = staged_.at(scratch),
             .result = gradient + piece.rows.begin * filters_ + piece.columns.begin,
             .result_row_step = filters_,
             .accumulate = accumulate,
             .ahead = ahead[0],
             .also_ahead = ahead[1]});
  }

  std::int64_t filters_;
  bool streams_;
  std::int64_t pixels_;
  std::int64_t depth_;  ///< The gradient's rows: taps times channels.
  std::int64_t stride_down_;
  const ProductLoops* loops_;
  const PairLoops* pairs_;
  void (*stage_rows_)(const RowCopy&);
  bool reads_in_place_;
  std::vector<Region> regions_;
  Partition threads_;
  GradientCut cut_;
  std::int64_t patch_step_;
  std::int64_t block_rows_;  ///< As staged: a pixel each, or a pair of them.
  std::int64_t block_pixels_;
  PanelLayout staged_;
  GradientTasks tasks_;
  bool fetches_patches_;
};

}  // namespace

Algorithm direct_kernel_gradient(const Convolution& convolution) {
  const DirectGradient algorithm(convolution);
  return {algorithm, algorithm.scratch_floats(),
          paired_loops(convolution) != nullptr ? "direct, bfloat16" : "direct"};
}

}  // namespace candor::detail::cpu
