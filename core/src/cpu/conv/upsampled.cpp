#include "cpu/conv/blocks.h"

// Each pixel of the small image becomes a 2x2 block of the result, and all four depend on the same
// 3x3 small pixels. So this is a 3x3 convolution at the small size with four times the filters,
// whose result is then spread out. The doubled image never exists.

namespace candor::detail::cpu {
namespace {

class Upsampled {
 public:
  explicit Upsampled(const Convolution& c)
      : pass_(c.pass),
        channels_(c.x[3]),
        filters_(c.y[3]),
        width_(c.x[2]),
        rows_(c.x[0] * c.x[1], 4 * width_ * filters_),
        inner_(choose_algorithm({c.pass, c.x, c.x.with(3, 4 * filters_), c.window})),
        weights_at_(round_up(c.y.elements(), cache_line)),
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
      std::fill_n(io.result, wide_weights() / 4, 0.0F);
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
                            .relu = io.epilogue.relu};
    inner_.run({io.first, wide, blocks, epilogue, scratch});
    spread(blocks, io.result);
  }

 private:
  std::int64_t wide_weights() const { return 9 * channels_ * 4 * filters_; }

  /// Calls `link(offset, wide offset)` for each row of the given weights, and each row of the wide
  /// ones that it is part of.
  template <class Link>
  void for_each_link(Link link) const {
    for (std::int64_t tap = 0; tap < 9; ++tap) {
      for (std::int64_t corner = 0; corner < 4; ++corner) {
        const std::int64_t met =
            (corner / 2 + tap / 3 + 1) / 2 * 3 + (corner % 2 + tap % 3 + 1) / 2;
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

  /// Calls `copy(offset in the blocks, offset in the large image)` for each large row.
  template <class Copy>
  void for_each_row(Copy copy) const {
    rows_.for_each([&](std::int64_t row) {
      const std::int64_t start = row * 4 * width_ * filters_;
      copy(start, start);
      copy(start + 2 * filters_, start + 2 * filters_ * width_);
    });
  }

  void gather(const float* large, float* blocks) const {
    for_each_row([&](std::int64_t block, std::int64_t row) {
      loops().products.copy_rows(
          {width_, 2 * filters_, large + row, 2 * filters_, blocks + block, 4 * filters_});
    });
  }

  void spread(const float* blocks, float* large) const {
    for_each_row([&](std::int64_t block, std::int64_t row) {
      loops().products.copy_rows(
          {width_, 2 * filters_, blocks + block, 4 * filters_, large + row, 2 * filters_});
    });
  }

  Op pass_;
  std::int64_t channels_;
  std::int64_t filters_;
  std::int64_t width_;
  Partition rows_;  ///< Of the small images.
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
