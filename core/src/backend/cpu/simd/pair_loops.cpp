#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

// Built for AVX-512 BF16 together with the multiplying loops, and for AMX with its own.

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

#ifdef CANDOR_PAIRS
constexpr bool on_tiles = false;
#else
constexpr bool on_tiles = true;
#endif

/// The 32 values, rounded, in order.
__m512i rounded(Vector first, Vector second) {
  return __builtin_bit_cast(__m512i, _mm512_cvtne2ps_pbh(second, first));
}

void pair_neighbours(const float* from, std::int64_t count, float* to) {
  for (std::int64_t i = 0; i < count; i += lanes) {
    const std::int64_t pairs = count - i < lanes ? count - i : lanes;
    const FirstLanes first{2 * pairs < lanes ? 2 * pairs : lanes};
    const FirstLanes second{2 * pairs - first.count};
    const __m512i values =
        rounded(first.load(from + 2 * i), second.load(from + 2 * i + first.count));
    FirstLanes{pairs}.store(to + i, _mm512_castsi512_ps(values));
  }
}

void pair_rows(const float* from, std::int64_t rows, std::int64_t width, float* to) {
  const __m512i interleave =
      _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22, 6,
                       21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  for (std::int64_t row = 0; row < rows; row += 2) {
    for (std::int64_t i = 0; i < width; i += lanes) {
      const float* upper = from + row * width + i;
      const __m512i values =
          rounded(AllLanes::load(upper), row + 1 < rows ? AllLanes::load(upper + width) : Vector{});
      _mm512_storeu_si512(to + row / 2 * width + i, _mm512_permutexvar_epi16(interleave, values));
    }
  }
}

}  // namespace

extern const PairLoops table;
const PairLoops table{on_tiles, multiply_patches, multiply_matrices, pair_neighbours, pair_rows};

}  // namespace candor::detail::cpu::CANDOR_TARGET
