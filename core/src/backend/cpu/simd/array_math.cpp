#include <Eigen/Core>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector_math.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

using Array = Eigen::Map<Eigen::ArrayXf>;
using ConstArray = Eigen::Map<const Eigen::ArrayXf>;

template <class Element>
void each(std::int64_t count, float* out, Element element) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) out[i] = element(i);
}

/// Calls `use` with a function from an index to the lane's value, of one type for each kind of
/// lane.
template <class Use>
void with_lane(Lane<float> lane, Use use) {
  if (lane.uniform) {
    use([value = *lane.data](std::int64_t) { return value; });
  } else {
    use([data = lane.data](std::int64_t i) { return data[i]; });
  }
}

/// Applies one of Eigen's vectorized functions to whole packets only, so that an element's result
/// does not depend on where in the array it lies.
template <class Function>
[[gnu::flatten]] void by_packets(const float* x, float* out, std::int64_t count,
                                 Function function) {
  using Chunk = Eigen::Array<float, 32, 1>;
  constexpr std::int64_t width = Chunk::SizeAtCompileTime;
  const auto apply = [&](const Chunk& chunk, float* to) {
    const Chunk result = function(chunk);
    // Some of Eigen's functions lose NaN, and its select() is not vectorized.
    each(width, to, [&](std::int64_t i) {
      const float given = chunk[i];
      const float made = result[i];
      return given != given ? given : made;
    });
  };
  std::int64_t i = 0;
  for (; i + width <= count; i += width) apply(Eigen::Map<const Chunk>(x + i), out + i);
  if (i == count) return;
  Chunk last = Chunk::Ones();
  last.head(count - i) = ConstArray(x + i, count - i);
  apply(Chunk(last), last.data());
  Array(out + i, count - i) = last.head(count - i);
}

/// The functions that Eigen has a vector form of. Any other is a loop over its row's arithmetic.
template <Function function>
struct Vectorized {};

// clang-format off
template <> struct Vectorized<Function::exp> { static auto of(const auto& a) { return a.exp(); } };
template <> struct Vectorized<Function::expm1> { static auto of(const auto& a) { return a.expm1(); } };
template <> struct Vectorized<Function::log> { static auto of(const auto& a) { return a.log(); } };
template <> struct Vectorized<Function::log1p> { static auto of(const auto& a) { return a.log1p(); } };
template <> struct Vectorized<Function::tanh> { static auto of(const auto& a) { return a.tanh(); } };
template <> struct Vectorized<Function::erf> { static auto of(const auto& a) { return a.erf(); } };
template <> struct Vectorized<Function::sigmoid> { static auto of(const auto& a) { return 1.0F / (1.0F + (-a).exp()); } };
// clang-format on

/// Calls `use` with a reader for each of the first `count` lanes.
template <int count, class Use, class... Readers>
void with_lanes(const Lane<float>* lanes, Use use, Readers... readers) {
  if constexpr (count == 0) {
    use(readers...);
  } else {
    with_lane(*lanes, [&](auto next) { with_lanes<count - 1>(lanes + 1, use, readers..., next); });
  }
}

template <Function function>
void map_with(const Lane<float>* operands, float* out, std::int64_t count) {
  const float* x = operands->data;
  if constexpr (function == Function::gelu || function == Function::gelu_slope) {
    for_each_vector(count, [=](std::int64_t at, auto part) {
      const Vector given = streamed(part, x + at);
      const auto [density, below] = normal_at(given);
      stream(part, out + at, function == Function::gelu ? given * below : below + given * density);
    });
  } else if constexpr (requires(Eigen::Array4f a) { Vectorized<function>::of(a); }) {
    by_packets(x, out, count, [](const auto& a) { return Vectorized<function>::of(a); });
  } else if constexpr (arity_of<function> == 1) {
    each(count, out, [=](std::int64_t i) { return apply_function<function>(x[i]); });
  } else {
    with_lanes<arity_of<function>>(operands, [&](auto... lanes) {
      each(count, out, [=](std::int64_t i) { return apply_function<function>(lanes(i)...); });
    });
  }
}

}  // namespace

void map(Function function, const Lane<float>* operands, float* out, std::int64_t count) {
  static constexpr auto all = function_table([]<Function f>() { return &map_with<f>; });
  all[static_cast<std::size_t>(function)](operands, out, count);
}

float sum(const float* x, std::int64_t count) {
  // Eigen's sum() peels to an aligned address, which would make the result depend on the address.
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (std::int64_t i = 0; i < count; ++i) total += x[i];
  return total;
}

Ends ends(const float* x, std::int64_t count) {
  // Turns a float's bits into an integer that sorts as it does, with NaN beyond the infinities; and
  // back. Unlike floats, integers can be compared several at a time.
  const auto flip_negative = [](std::int32_t bits) { return bits ^ ((bits >> 31) & 0x7FFF'FFFF); };
  std::int32_t low = INT32_MAX;
  std::int32_t high = INT32_MIN;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int32_t key = flip_negative(__builtin_bit_cast(std::int32_t, x[i]));
    low = key < low ? key : low;
    high = key > high ? key : high;
  }
  return {__builtin_bit_cast(float, flip_negative(low)),
          __builtin_bit_cast(float, flip_negative(high))};
}

bool all_within(const float* x, std::int64_t count, float limit) {
  // Reads at four places, for the reason given in channel_loops.cpp.
  const std::int64_t quarter = count / 4;
  int bad = 0;
#pragma omp simd reduction(| : bad)
  for (std::int64_t i = 0; i < quarter; ++i) {
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) {
      bad |= static_cast<int>(!is_within(x[part * quarter + i], limit));
    }
  }
  for (std::int64_t i = 4 * quarter; i < count; ++i) {
    bad |= static_cast<int>(!is_within(x[i], limit));
  }
  return bad == 0;
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
