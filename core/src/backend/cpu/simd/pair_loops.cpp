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
        rounded(streamed(first, from + 2 * i), streamed(second, from + 2 * i + first.count));
    stream(FirstLanes{pairs}, to + i, _mm512_castsi512_ps(values));
  }
}

void pair_rows(const RowCopy& given) {
  const RowCopy copy = given;  // Which no store can change.
  const __m512i interleave =
      _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22, 6,
                       21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  const auto start_of = [&](std::int64_t wanted) {
    const std::int64_t row = wanted < copy.rows ? wanted : copy.rows - 1;
    return copy.from + (copy.offsets != nullptr ? copy.offsets[row] : row * copy.from_step);
  };
  for (std::int64_t row = 0; row < copy.rows; row += 2) {
    const std::array rows{start_of(row), start_of(row + 1), start_of(row + 8), start_of(row + 9)};
    float* to = copy.to + row / 2 * copy.to_step;
    for_each_vector(copy.length, [&](std::int64_t i, auto part) {
      __builtin_prefetch(rows[2] + i, 0, 2);
      __builtin_prefetch(rows[3] + i, 0, 2);
      const __m512i values =
          rounded(part.load(rows[0] + i), row + 1 < copy.rows ? part.load(rows[1] + i) : Vector{});
      part.store(to + i, _mm512_castsi512_ps(_mm512_permutexvar_epi16(interleave, values)));
    });
  }
}

}  // namespace

extern const PairLoops table;
const PairLoops table{on_tiles, multiply_patches, multiply_matrices, pair_neighbours, pair_rows};

}  // namespace candor::detail::cpu::CANDOR_TARGET
