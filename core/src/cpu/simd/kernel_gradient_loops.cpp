#include <cstring>

#include "cpu/simd/target.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

using Eight [[gnu::vector_size(32)]] = float;
constexpr int taps = 6;

/// Adds a block of pixels to 6 rows and 16 columns of the gradient. These are twelve
/// accumulators, which with two gradients and one broadcast fill AVX2's registers.
void add_tile(const OuterProducts& block, const float* x, const float* dy, float* gradient) {
  Eight sums[taps][2];  // NOLINT(modernize-avoid-c-arrays): std::array would drop the vector type.
#pragma GCC unroll 12
  for (int i = 0; i < 2 * taps; ++i) {
    std::memcpy(&sums[i / 2][i % 2], gradient + i / 2 * block.filters + i % 2 * 8, sizeof(Eight));
  }
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const float* pixel = x + row * block.row_step;
    for (std::int64_t column = 0; column < block.columns; ++column) {
      Eight low;
      Eight high;
      std::memcpy(&low, dy, sizeof low);
      std::memcpy(&high, dy + 8, sizeof high);
#pragma GCC unroll 6
      for (int tap = 0; tap < taps; ++tap) {
        sums[tap][0] += pixel[tap] * low;
        sums[tap][1] += pixel[tap] * high;
      }
      pixel += block.column_step;
      dy += block.filters;
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < 2 * taps; ++i) {
    std::memcpy(gradient + i / 2 * block.filters + i % 2 * 8, &sums[i / 2][i % 2], sizeof(Eight));
  }
}

}  // namespace

void add_outer_products(const OuterProducts& block, const float* x, const float* dy,
                        float* gradient) {
  for (std::int64_t filter = 0; filter < block.filters; filter += 16) {
    for (std::int64_t tap = 0; tap < block.taps; tap += taps) {
      add_tile(block, x + tap, dy + filter, gradient + tap * block.filters + filter);
    }
  }
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
