#include <array>

#include "backend/cpu/conv/gradient_tasks.h"
#include "backend/cpu/conv/regions.h"

// Convolutions that keep each channel to itself. They go through the regions a slab of the batch at
// a time, as the direct algorithm does, and read the weights where they lie.

namespace candor::detail::cpu {
namespace {

class DepthwisePatches {
 public:
  explicit DepthwisePatches(const Convolution& c)
      : channels_(c.x[-1]),
        last_tap_(c.is_transposed() ? (c.taps() - 1) * channels_ : 0),
        tap_step_(c.is_transposed() ? -1 : 1),
        streams_(c.streams()),
        pixels_(c.target().without(-1).elements()),
        regions_(regions_of(c)) {}

  /// Calls `visit(PatchProduct, Aheads)` for the pixels of one of `slabs`, with its geometry filled
  /// in, and its part of the next slab of the `tensors`.
  template <class Visit>
  void for_each(std::int64_t slab, std::int64_t slabs, const Aheads& tensors, Visit visit) const {
    std::int64_t done = 0;
    const auto next = [&](std::int64_t pixels) {
      Aheads parts;
      const std::int64_t first = pixels_ * (slab + 1) / slabs + done;
      done += pixels;
      if (!streams_ || first + pixels > pixels_) return parts;
      std::ranges::transform(tensors, parts.begin(), [&](const Ahead& whole) {
        if (whole.start == nullptr) return Ahead();
        const double each = static_cast<double>(whole.floats) / static_cast<double>(pixels_);
        return Ahead{whole.start + static_cast<std::int64_t>(each * static_cast<double>(first)),
                     static_cast<std::int64_t>(each * static_cast<double>(pixels))};
      });
      return parts;
    };
    constexpr std::int64_t most_rows = 2 * whole_rows;
    std::array<std::int64_t, most_rows> patches;
    std::array<std::int64_t, most_rows> places;
    for (const Region& region : regions_) {
      Range{0, region.pixels()}
          .share(slab, slabs, whole_rows / 4)
          .in_blocks(most_rows, [&](Range rows) {
            region.locate(rows.begin, rows.size(), patches.data(), places.data());
            visit(PatchProduct{.rows = rows.size(),
                               .columns = channels_,
                               .left = nullptr,
                               .patches = patches.data(),
                               .runs = region.runs.data(),
                               .run_count = std::ssize(region.runs),
                               .right = {nullptr, tap_step_, 0},
                               .result = nullptr,
                               .places = places.data(),
                               .epilogue = {}},
                  next(rows.size()));
          });
    }
  }

  /// Where the tap that a region counts as its first lies.
  std::int64_t first_tap() const { return last_tap_; }

 private:
  std::int64_t channels_;
  std::int64_t last_tap_;
  std::int64_t tap_step_;
  bool streams_;
  std::int64_t pixels_;
  std::vector<Region> regions_;
};

std::int64_t slabs_of(const Convolution& c) {
  constexpr std::int64_t slab_floats = 65'536;
  return divide_up(c.x.elements() + c.y.elements(), slab_floats);
}

Algorithm depthwise_kernel_gradient(const Convolution& c, const Partition& threads) {
  const DepthwisePatches patches(c);
  const std::int64_t weights = c.weights();
  const GradientTasks tasks(threads, {{c.taps(), c.x[-1]}, c.taps(), c.x[-1], threads.parts()}, c,
                            weights);
  // Each slab is added up by itself, as one total would drift.
  const std::int64_t slabs = std::max(slabs_of(c), divide_up(c.y.without(-1).elements(), 2048));
  const std::int64_t each = divide_up(slabs, tasks.shares());
  const auto run = [=](const Factors& io) {
    const Aheads tensors{{{io.first, c.x.elements()}, {io.second, c.y.elements()}}};
    tasks.run(io,
              [&](const GradientTasks::Piece&, std::int64_t share, float* gradient, float* sums) {
                std::fill_n(gradient, weights, 0.0F);
                for (std::int64_t slab = share * each; slab < (share + 1) * each; ++slab) {
                  std::fill_n(sums, weights, 0.0F);
                  patches.for_each(slab, each * tasks.shares(), tensors,
                                   [&](PatchProduct product, const Aheads& ahead) {
                                     product.left = io.first;
                                     product.right.data = io.second;
                                     product.result = sums;
                                     loops().products.depthwise_gradient(product, ahead);
                                   });
                  loops().column_sums({weights, weights}, sums, gradient);
                }
              });
  };
  return {run, tasks.scratch_floats(), "depthwise"};
}

}  // namespace

Algorithm depthwise(const Convolution& c) {
  const Partition threads(c.x.elements() + c.y.elements());
  if (c.pass == Op::conv_kernel_grad) return depthwise_kernel_gradient(c, threads);
  const auto run = [c, threads, patches = DepthwisePatches(c),
                    slabs = round_up(slabs_of(c), threads.parts())](const Factors& io) {
    const auto like_result = [&](const float* tensor) {
      return Ahead{tensor != io.result ? tensor : nullptr, c.target().elements()};
    };
    const Aheads tensors{{{io.first, c.source().elements()},
                          {io.result, c.target().elements()},
                          like_result(io.epilogue.addend),
                          like_result(io.epilogue.mask)}};
    threads.share_out(slabs, [&](Task task) {
      patches.for_each(task.number, slabs, tensors, [&](PatchProduct product, const Aheads& ahead) {
        product.left = io.first;
        product.right.data = io.second + patches.first_tap();
        product.result = io.result;
        product.epilogue = io.epilogue;
        loops().products.depthwise(product, ahead);
      });
    });
  };
  return {run, 0, "depthwise"};
}

}  // namespace candor::detail::cpu
