#include "cpu/integer_math.h"

#include <algorithm>
#include <functional>

namespace candor::detail::cpu {

void map_integers(Function function, const Lane<std::int32_t>* operands, std::int32_t* out,
                  std::int64_t count) {
  using Wide = std::int64_t;  // Narrowing wraps, where arithmetic in int32 would be undefined.
  const auto at = [](Lane<std::int32_t> lane, Wide i) -> Wide {
    return lane.data[lane.uniform ? 0 : i];
  };
  const auto each = [&](auto element) {
    for (Wide i = 0; i < count; ++i) out[i] = static_cast<std::int32_t>(element(i));
  };
  const auto unary = [&](auto f) { each([=, a = operands[0]](Wide i) { return f(at(a, i)); }); };
  const auto binary = [&](auto f) {
    each([=, a = operands[0], b = operands[1]](Wide i) { return f(at(a, i), at(b, i)); });
  };
  switch (function) {
    case Function::negate: return unary(std::negate());
    case Function::abs: return unary([](Wide a) { return a < 0 ? -a : a; });
    case Function::sign: return unary([](Wide a) { return std::clamp<Wide>(a, -1, 1); });
    case Function::add: return binary(std::plus());
    case Function::subtract: return binary(std::minus());
    case Function::multiply: return binary(std::multiplies());
    case Function::maximum: return binary([](Wide a, Wide b) { return std::max(a, b); });
    case Function::minimum: return binary([](Wide a, Wide b) { return std::min(a, b); });
    case Function::equal: return binary(std::equal_to());
    case Function::not_equal: return binary(std::not_equal_to());
    case Function::less: return binary(std::less());
    case Function::less_equal: return binary(std::less_equal());
    case Function::where:
      return each([&](Wide i) { return at(operands[at(operands[0], i) != 0 ? 1 : 2], i); });
    default: return unary(std::identity());
  }
}

}  // namespace candor::detail::cpu
