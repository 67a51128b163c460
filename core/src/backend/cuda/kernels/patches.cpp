#include "backend/cuda/kernels/patches.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace candor::detail::cuda {
namespace {

/// `count` numbers, from `first` on.
struct Progression {
  std::int64_t count;
  std::int64_t first;
  std::int64_t step;
};

/// Along one axis, pixel i and tap j meet the source at `origin + i * advance + j * reach`.
struct Sweep {
  Progression pixels;  ///< In the target.
  Progression taps;    ///< In the kernel.
  std::int64_t origin;
  std::int64_t advance;
  std::int64_t reach;

  Sweep without_idle_taps(std::int64_t source) && {
    const auto is_idle = [&](std::int64_t tap) {
      const std::int64_t start = origin + tap * reach;
      return start >= source || start + (pixels.count - 1) * advance < 0;
    };
    while (taps.count > 0 && is_idle(taps.count - 1)) --taps.count;
    for (; taps.count > 0 && is_idle(0); --taps.count) {
      taps.first += taps.step;
      origin += reach;
    }
    return *this;
  }
};

std::vector<Sweep> sweeps_along(const Convolution& c, int axis) {
  const auto [size, stride, dilation, pad] = c.window.along(c.x, axis);
  if (c.pass != Op::conv_input_grad) {
    return {Sweep{{c.y[axis], 0, 1}, {size, 0, 1}, -pad, stride, dilation}.without_idle_taps(
        c.x[axis])};
  }
  const std::int64_t period = stride / std::gcd(stride, dilation);
  std::vector<Sweep> sweeps;
  for (std::int64_t first = 0; first < std::min<std::int64_t>(stride, c.x[axis]); ++first) {
    std::int64_t tap = 0;
    while (tap < size && (first + pad - tap * dilation) % stride != 0) ++tap;
    sweeps.push_back(Sweep{{divide_up(c.x[axis] - first, stride), first, stride},
                           {divide_up(size - tap, period), tap, period},
                           (first + pad - tap * dilation) / stride,
                           1,
                           -period * dilation / stride}
                         .without_idle_taps(c.y[axis]));
  }
  return sweeps;
}

class PatchFinder {
 public:
  explicit PatchFinder(const Convolution& c)
      : c_(c),
        is_transposed_(c.pass == Op::conv_input_grad),
        source_(is_transposed_ ? c.y : c.x),
        target_(is_transposed_ ? c.x : c.y) {
    for (int axis = 1; axis <= 3; ++axis) {
      const WindowAxis& along = c.window.along(c.x, axis);
      const bool stays_inside = along.size == 1 && along.pad_before == 0 && along.stride == 1;
      if (stays_inside) continue;
      const std::uint64_t farthest = c.x[axis] + along.span() + along.pad_before;
      units_[axis] = std::int64_t{1} << std::min(bits_, 32);
      bits_ += static_cast<int>(std::bit_width(farthest)) + 1;
      if (!fits()) return;
      frame_.guards |= 1U << (bits_ - 1);
      frame_.last += static_cast<std::uint32_t>((source_[axis] - 1) * units_[axis]);
    }
  }

  bool fits() const {
    const std::int64_t weights = c_.window.taps() * c_.x[-1] / c_.window.groups * c_.y[-1];
    return bits_ <= 32 && std::max({c_.x.elements(), c_.y.elements(), weights}) < 1 << 30;
  }

  /// `sweeps` are along the width, the height and the depth.
  Patches patches_in(const std::array<Sweep, 3>& sweeps) const {
    const bool is_depthwise = c_.window.groups > 1;
    const std::int64_t channels = is_depthwise ? 1 : source_[-1];
    const Strides in_source = row_major(source_);
    const Strides in_target = row_major(target_);
    std::vector<Extent> pixels;
    std::vector<Extent> places;
    std::vector<Extent> terms{{channels, 1}};
    std::vector<Extent> weights{{channels, is_transposed_ ? 1 : c_.y[-1]}};
    std::int64_t tap_step = c_.x[-1] / c_.window.groups * c_.y[-1];
    std::int64_t origin = 0;
    std::int64_t origin_point = 0;
    std::int64_t first_place = 0;
    std::int64_t first_weight = 0;
    int axis = 3;
    for (const Sweep& sweep : sweeps) {
      const std::int64_t step = in_source.steps[axis];
      pixels.push_back({sweep.pixels.count, sweep.advance * step, sweep.advance * units_[axis]});
      terms.push_back({sweep.taps.count, sweep.reach * step, sweep.reach * units_[axis]});
      places.push_back({sweep.pixels.count, sweep.pixels.step * in_target.steps[axis]});
      weights.push_back({sweep.taps.count, sweep.taps.step * tap_step});
      origin += sweep.origin * step;
      origin_point += sweep.origin * units_[axis];
      first_place += sweep.pixels.first * in_target.steps[axis];
      first_weight += sweep.taps.first * tap_step;
      tap_step *= c_.window.along(c_.x, axis--).size;
    }
    pixels.push_back({source_[0], in_source.steps[0]});
    places.push_back({source_[0], in_target.steps[0]});
    return {{nullptr, indexer(pixels, origin, origin_point), indexer(terms), frame_},
            indexer(weights, first_weight),
            indexer(places, first_place)};
  }

 private:
  const Convolution& c_;
  bool is_transposed_;
  Shape source_;
  Shape target_;
  Frame frame_;
  int bits_ = Frame::first_free_bit;
  std::array<std::int64_t, 4> units_{};  ///< One pixel along each axis, in the frame's fields.
};

}  // namespace

std::optional<std::vector<Patches>> patches_of(const Convolution& c) {
  const PatchFinder finder(c);
  if (!finder.fits()) return std::nullopt;
  std::vector<Patches> all;
  for (const Sweep& deep : sweeps_along(c, 1)) {
    for (const Sweep& down : sweeps_along(c, 2)) {
      for (const Sweep& across : sweeps_along(c, 3))
        all.push_back(finder.patches_in({across, down, deep}));
    }
  }
  return all;
}

}  // namespace candor::detail::cuda
