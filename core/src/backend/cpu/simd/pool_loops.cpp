#include <cstring>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector_math.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

/// One window, clipped to the image. Only a `deep` one pays for a third axis.
template <bool deep>
struct Patch {
  Interval planes;
  Interval rows;
  Interval columns;
  std::int64_t image_height;
  std::int64_t image_width;
  std::int64_t channels;

  float pixels() const {
    return static_cast<float>((deep ? planes.end - planes.begin : 1) * (rows.end - rows.begin) *
                              (columns.end - columns.begin));
  }

  /// Calls `visit(tap, offset)` for each pixel, in order.
  template <class Visit>
  void for_each_tap(Visit visit) const {
    std::uint32_t tap = 0;
    for (std::int64_t plane = deep ? planes.begin : 0; plane < (deep ? planes.end : 1); ++plane) {
      const std::int64_t top = plane * image_height;
      for (std::int64_t row = top + rows.begin; row < top + rows.end; ++row) {
        for (std::int64_t column = columns.begin; column < columns.end; ++column) {
          visit(tap++, (row * image_width + column) * channels);
        }
      }
    }
  }
};

/// Calls `visit(patch, lanes, channel, offset)` for each vector of the small image, at `offset`.
template <bool deep, class Visit>
[[gnu::always_inline]] inline void for_each_result(const PoolGeometry& g, Visit visit) {
  std::int64_t start = 0;
  for (std::int64_t plane = 0; plane < (deep ? g.planes.small : 1); ++plane) {
    for (std::int64_t row = 0; row < g.rows.small; ++row) {
      for (std::int64_t column = 0; column < g.columns.small; ++column, start += g.channels) {
        const Patch<deep> patch{deep ? g.planes.covered(plane) : Interval{0, 1},
                                g.rows.covered(row),
                                g.columns.covered(column),
                                g.rows.large,
                                g.columns.large,
                                g.channels};
        for_each_vector(g.channels, [&](std::int64_t channel, auto part) {
          visit(patch, part, channel, start + channel);
        });
      }
    }
  }
}

/// For each channel, the winning value and its tap: see wins_window.
struct Winners {
  Vector value = Vector{} - __builtin_inff();
  LaneBits tap{};

  Winners(const auto& patch, auto part, const float* x) {
    patch.for_each_tap([&](std::uint32_t index, std::int64_t offset) {
      const Vector given = streamed(part, x + offset);
      const Vector larger = given > value ? given : value;
      const LaneBits later = given > value ? index : tap;
      value = given != given ? given : larger;
      tap = given != given ? index : later;
    });
  }
};

template <bool deep>
[[gnu::flatten]] void pool_patches(const PoolGeometry geometry, const float* large,
                                   const float* winners, float* small) {
  for_each_result<deep>(geometry, [&](const auto& patch, auto part, auto channel, auto result) {
    Vector y{};
    if (winners == nullptr) {
      const float weight = geometry.average ? 1 / patch.pixels() : 1;
      patch.for_each_tap(
          [&](auto, auto offset) { y += weight * streamed(part, large + offset + channel); });
      return stream(part, small + result, y);
    }
    const Winners best(patch, part, winners + channel);
    if (large == winners) return stream(part, small + result, best.value);
    patch.for_each_tap([&](std::uint32_t tap, std::int64_t offset) {
      y = best.tap == tap ? part.load(large + offset + channel) : y;
    });
    part.store(small + result, y);
  });
}

template <bool deep>
[[gnu::flatten]] void unpool_patches(const PoolGeometry geometry, const float* small,
                                     const float* winners, float* large) {
  std::memset(large, 0,
              geometry.planes.large * geometry.rows.large * geometry.columns.large *
                  geometry.channels * sizeof(float));
  for_each_result<deep>(geometry, [&](const auto& patch, auto part, auto channel, auto result) {
    const Vector y = streamed(part, small + result);
    if (winners == nullptr) {
      const Vector share = y * (geometry.average ? 1 / patch.pixels() : 1);
      patch.for_each_tap([&](auto, auto offset) { add_to(part, large + offset + channel, share); });
      return;
    }
    const Winners best(patch, part, winners + channel);
    patch.for_each_tap([&](std::uint32_t tap, std::int64_t offset) {
      add_to(part, large + offset + channel, best.tap == tap ? y : Vector{});
    });
  });
}

}  // namespace

void pool(const PoolGeometry& geometry, const float* large, const float* winners, float* small) {
  (geometry.planes.large > 1 ? pool_patches<true> : pool_patches<false>)(geometry, large, winners,
                                                                         small);
}

void unpool(const PoolGeometry& geometry, const float* small, const float* winners, float* large) {
  (geometry.planes.large > 1 ? unpool_patches<true> : unpool_patches<false>)(geometry, small,
                                                                             winners, large);
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
