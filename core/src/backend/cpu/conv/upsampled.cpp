#include "backend/cpu/conv/blocks.h"

// Each 2x2 pixels of the small image decide one 2x2 block of the result, which lies over the corner
// where they meet. So this is a 2x2 convolution at the small size with four times the filters,
// whose blocks are then spread out. Those at the border hang over it. The doubled image never
// exists.

namespace candor::detail::cpu {
namespace {

class Upsampled {
 public:
  explicit Upsampled(const Convolution& c)
      : pass_(c.pass),
        channels_(c.x[3]),
        filters_(c.y[3]),
        height_(c.x[1]),
        width_(c.x[2]),
        blocks_{c.x[0], height_ + 1, width_ + 1, 4 * filters_},
        rows_(blocks_[0] * blocks_[1], blocks_[2] * blocks_[3]),
        inner_(choose_algorithm(
            {c.pass, c.x, blocks_, {Window::square({.size = 2, .pad_before = 1})}, c.precision})),
        weights_at_(round_up(blocks_.elements(), cache_line)),
        epilogue_at_(weights_at_ + round_up(wide_weights(), cache_line)),
        inner_at_(epilogue_at_ + round_up(8 * filters_, cache_line)) {}

  std::int64_t scratch_floats() const { return inner_at_ + inner_.scratch_floats; }
  const std::string& name() const { return inner_.name; }

  void operator()(const Factors& io) const {
    float* blocks = io.scratch;
    float* wide = io.scratch + weights_at_;
    float* scratch = io.scratch + inner_at_;
    if (pass_ == Op::conv_kernel_grad) {
      gather(io.second, blocks);
      inner_.run({io.first, blocks, wide, {}, scratch});
      std::fill_n(io.result, 9 * channels_ * filters_, 0.0F);
      for_each_link(
          [&](std::int64_t given, std::int64_t made) { add(wide + made, io.result + given); });
      return;
    }
    std::fill_n(wide, wide_weights(), 0.0F);
    for_each_link(
        [&](std::int64_t given, std::int64_t made) { add(io.second + given, wide + made); });
    if (pass_ == Op::conv_input_grad) {
      gather(io.first, blocks);
      inner_.run({blocks, wide, io.result, io.epilogue, scratch});
      return;
    }
    float* repeats = io.scratch + epilogue_at_;
    const Epilogue epilogue{.scale = repeat(io.epilogue.scale, repeats),
                            .shift = repeat(io.epilogue.shift, repeats + 4 * filters_),
                            .relu = io.epilogue.relu,
                            .cap = io.epilogue.cap};
    inner_.run({io.first, wide, blocks, epilogue, scratch});
    spread(blocks, io.result);
  }

 private:
  std::int64_t wide_weights() const { return 4 * channels_ * 4 * filters_; }

  /// Calls `link(offset, wide offset)` for each row of the given weights, and each row of the wide
  /// ones that it is part of.
  template <class Link>
  void for_each_link(Link link) const {
    for (std::int64_t tap = 0; tap < 9; ++tap) {
      for (std::int64_t corner = 0; corner < 4; ++corner) {
        const std::int64_t met = (corner / 2 + tap / 3) / 2 * 2 + (corner % 2 + tap % 3) / 2;
        for (std::int64_t channel = 0; channel < channels_; ++channel) {
          link((tap * channels_ + channel) * filters_,
               ((met * channels_ + channel) * 4 + corner) * filters_);
        }
      }
    }
  }

  void add(const float* from, float* to) const {
    std::transform(from, from + filters_, to, to, std::plus());
  }

  const float* repeat(const float* values, float* to) const {
    if (values == nullptr) return nullptr;
    loops().products.copy_rows({4, filters_, values, 0, to, filters_});
    return to;
  }

  /// Calls `visit(start, large start)` for the upper and the lower half of each row of blocks. The
  /// second is -1 if that half lies outside the large image.
  template <class Visit>
  void for_each_half(Visit visit) const {
    rows_.for_each([&](std::int64_t row) {
      for (std::int64_t half = 0; half < 2; ++half) {
        const std::int64_t down = row % blocks_[1] * 2 + half - 1;
        const std::int64_t large = (row / blocks_[1] * 2 * height_ + down) * 2 * width_ * filters_;
        visit((row * blocks_[2] * 4 + 2 * half) * filters_,
              down >= 0 && down < 2 * height_ ? large : -1);
      }
    });
  }

  void gather(const float* large, float* blocks) const {
    for_each_half([&, k = filters_](std::int64_t start, std::int64_t large_start) {
      float* to = blocks + start;
      if (large_start < 0) {
        for (std::int64_t i = 0; i <= width_; ++i) std::fill_n(to + i * 4 * k, 2 * k, 0.0F);
        return;
      }
      const float* from = large + large_start;
      std::copy_n(from, k, std::fill_n(to, k, 0.0F));
      loops().products.copy_rows({width_ - 1, 2 * k, from + k, 2 * k, to + 4 * k, 4 * k});
      std::fill_n(std::copy_n(from + (2 * width_ - 1) * k, k, to + width_ * 4 * k), k, 0.0F);
    });
  }

  void spread(const float* blocks, float* large) const {
    for_each_half([&, k = filters_](std::int64_t start, std::int64_t large_start) {
      if (large_start < 0) return;
      const float* from = blocks + start;
      float* to = large + large_start;
      std::copy_n(from + k, k, to);
      loops().products.copy_rows({width_ - 1, 2 * k, from + 4 * k, 4 * k, to + k, 2 * k});
      std::copy_n(from + width_ * 4 * k, k, to + (2 * width_ - 1) * k);
    });
  }

  Op pass_;
  std::int64_t channels_;
  std::int64_t filters_;
  std::int64_t height_;  ///< Of the small images.
  std::int64_t width_;
  Shape blocks_;
  Partition rows_;  ///< Of the blocks.
  Algorithm inner_;
  std::int64_t weights_at_;
  std::int64_t epilogue_at_;
  std::int64_t inner_at_;
};

}  // namespace

Algorithm upsampled(const Convolution& convolution) {
  const Upsampled algorithm(convolution);
  return {algorithm, algorithm.scratch_floats(), algorithm.name()};
}

}  // namespace candor::detail::cpu
