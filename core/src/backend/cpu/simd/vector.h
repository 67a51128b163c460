#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <cstdint>
#include <cstring>

#include "backend/cpu/simd/product_loops.h"
#include "backend/math/elements.h"

// The vector of the instruction set that this source is being built for.

namespace candor::detail::cpu::CANDOR_TARGET {

#if defined(__AVX512F__)
constexpr int lanes = 16;
constexpr int widest_tile = 4;  ///< The vectors in one row of a product's accumulators.
#elif defined(__AVX2__)
constexpr int lanes = 8;
constexpr int widest_tile = 2;
#elif defined(__aarch64__)
constexpr int lanes = 4;
constexpr int widest_tile = 4;  // NEON has 32 registers too.
#else
constexpr int lanes = 4;
constexpr int widest_tile = 2;
#endif

using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

/// Adds the product of one value of a left side with a vector of a right side.
[[gnu::always_inline]] inline void multiply_add(Vector& sum, float left, Vector right) {
#ifdef CANDOR_PAIRS
  sum = _mm512_dpbf16_ps(sum, __builtin_bit_cast(__m512bh, _mm512_set1_ps(left)),
                         __builtin_bit_cast(__m512bh, right));
#else
  sum += left * right;
#endif
}

/// Loads and stores all lanes.
struct AllLanes {
  static Vector load(const float* from) {
    Vector value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  static void store(float* to, Vector value) { std::memcpy(to, &value, sizeof value); }
};

/// Loads and stores the first `count` lanes, and touches no memory beyond them.
struct FirstLanes {
  std::int64_t count;

#if defined(__AVX512F__)
  Vector load(const float* from) const { return _mm512_maskz_loadu_ps(mask(), from); }
  void store(float* to, Vector value) const { _mm512_mask_storeu_ps(to, mask(), value); }
  __mmask16 mask() const { return (1U << count) - 1; }
#elif defined(__AVX2__)
  Vector load(const float* from) const { return _mm256_maskload_ps(from, mask()); }
  void store(float* to, Vector value) const { _mm256_maskstore_ps(to, mask(), value); }
  __m256i mask() const {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#else
  Vector load(const float* from) const {
    Vector value{};
    std::memcpy(&value, from, count * sizeof(float));
    return value;
  }
  void store(float* to, Vector value) const { std::memcpy(to, &value, count * sizeof(float)); }
#endif
};

/// Calls `body(column, lanes)` for each vector of a row, with AllLanes or, at last, FirstLanes.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector(std::int64_t columns, Body body) {
  std::int64_t column = 0;
  for (; column + lanes <= columns; column += lanes) body(column, AllLanes());
  if (column < columns) body(column, FirstLanes{columns - column});
}

/// These load and store in an array that is gone through in order, and ask for what comes later.
constexpr std::int64_t floats_ahead = 256;

template <class Lanes>
[[gnu::always_inline]] inline Vector streamed(Lanes part, const float* from) {
  __builtin_prefetch(from + floats_ahead, 0, 2);
  return part.load(from);
}

template <class Lanes>
[[gnu::always_inline]] inline void stream(Lanes part, float* to, Vector value) {
  __builtin_prefetch(to + floats_ahead, 0, 2);
  part.store(to, value);
}

/// Fetches what is Ahead in even parts, one at each of so many calls.
class SteadyFetch {
 public:
  SteadyFetch(const Aheads& aheads, std::int64_t calls) {
    for (const Ahead& ahead : aheads) {
      if (ahead.floats <= 0 || calls == 0) continue;
      cursors_[count_++] = {ahead.start, ahead.start, (ahead.floats + calls - 1) / calls};
    }
  }

  [[gnu::always_inline]] void operator()() {
    for (int i = 0; i < count_; ++i) {
      Cursor& cursor = cursors_[i];
      cursor.due += cursor.step;
      const float* next = cursor.next;
      for (; next < cursor.due; next += 16) __builtin_prefetch(next, 0, 2);
      cursor.next = next;
    }
  }

 private:
  struct Cursor {
    const float* next;
    const float* due;
    std::int64_t step;
  };

  std::array<Cursor, std::tuple_size_v<Aheads>> cursors_{};
  int count_ = 0;
};

template <class Lanes>
[[gnu::always_inline]] inline void add_to(Lanes part, float* sum, Vector value) {
  part.store(sum, part.load(sum) + value);
}

/// Stores `y` at `result + place`, which is in `column`, after the epilogue.
template <class Lanes>
[[gnu::always_inline]] inline void finish(Vector y, const Epilogue& e, Lanes part,
                                          std::int64_t column, std::int64_t place, float* result) {
  if (e.scale != nullptr) y *= part.load(e.scale + column);
  if (e.shift != nullptr) y += part.load(e.shift + column);
  if (e.addend != nullptr) y += part.load(e.addend + place);
  if (e.relu) y = rectify(y, e.cap);
  if (e.mask != nullptr) y = rectified_gradient(y, part.load(e.mask + place), e.cap);
  part.store(result + place, y);
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
