#include <array>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

/// So many pixels share each load of a weight.
constexpr int pixels_at_once = 6;

/// Calls `body(offset in the patch, offset in the weights)` for each tap.
template <class Body>
[[gnu::always_inline]] inline void for_each_tap(const PatchProduct& p, Body body) {
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    for (std::int64_t at = 0; at < run->length; at += p.columns) {
      body(run->offset + at, run->row + at);
    }
  }
}

template <int height>
[[gnu::always_inline]] inline void convolve_pixels(const PatchProduct& p, std::int64_t row,
                                                   SteadyFetch& fetch) {
  std::array<const float*, height> patches;
  for (int i = 0; i < height; ++i) patches[i] = p.left + p.patches[row + i];
  for_each_vector(p.columns, [&](std::int64_t column, auto part) __attribute__((always_inline)) {
    fetch();
    std::array<Vector, height> sums{};
    for_each_tap(p, [&](std::int64_t offset, std::int64_t tap) {
      const Vector weight = part.load(p.right.data + tap * p.right.row_step + column);
#pragma GCC unroll 8
      for (int i = 0; i < height; ++i) sums[i] += part.load(patches[i] + offset + column) * weight;
    });
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i) {
      finish(sums[i], p.epilogue, part, column, p.places[row + i] + column, p.result);
    }
  });
}

template <int height>
[[gnu::always_inline]] inline void add_pixels(const PatchProduct& p, std::int64_t row,
                                              SteadyFetch& fetch) {
  std::array<const float*, height> patches;
  for (int i = 0; i < height; ++i) patches[i] = p.left + p.patches[row + i];
  for_each_vector(p.columns, [&](std::int64_t column, auto part) __attribute__((always_inline)) {
    fetch();
    std::array<Vector, height> gradients;
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i) {
      gradients[i] = part.load(p.right.data + p.places[row + i] + column);
    }
    for_each_tap(p, [&](std::int64_t offset, std::int64_t tap) {
      Vector sum{};
#pragma GCC unroll 8
      for (int i = 0; i < height; ++i) {
        sum += part.load(patches[i] + offset + column) * gradients[i];
      }
      part.store(p.result + tap + column, part.load(p.result + tap + column) + sum);
    });
  });
}

SteadyFetch fetch_over(const PatchProduct& p, const Aheads& ahead) {
  const std::int64_t left = p.rows % pixels_at_once;
  const std::int64_t groups = p.rows / pixels_at_once + left / 2 + left % 2;
  return {ahead, groups * ((p.columns + lanes - 1) / lanes)};
}

}  // namespace

void depthwise(const PatchProduct& product, const Aheads& ahead) {
  const PatchProduct p = product;  // A copy, which no store can change.
  SteadyFetch fetch = fetch_over(p, ahead);
  std::int64_t row = 0;
  for (; row + pixels_at_once <= p.rows; row += pixels_at_once) {
    convolve_pixels<pixels_at_once>(p, row, fetch);
  }
  for (; row + 2 <= p.rows; row += 2) convolve_pixels<2>(p, row, fetch);
  for (; row < p.rows; ++row) convolve_pixels<1>(p, row, fetch);
}

void depthwise_gradient(const PatchProduct& product, const Aheads& ahead) {
  const PatchProduct p = product;
  SteadyFetch fetch = fetch_over(p, ahead);
  std::int64_t row = 0;
  for (; row + pixels_at_once <= p.rows; row += pixels_at_once) {
    add_pixels<pixels_at_once>(p, row, fetch);
  }
  for (; row + 2 <= p.rows; row += 2) add_pixels<2>(p, row, fetch);
  for (; row < p.rows; ++row) add_pixels<1>(p, row, fetch);
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
