#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "base/dtypes.h"
#include "base/everywhere.h"
#include "graph/function.h"

namespace candor::detail {

/// A ReLU, or with a cap of 6 a relu6, of a float or a vector of them. It lets NaN through.
template <class T>
CANDOR_EVERYWHERE T rectify(T x, float cap) {
  const T capped = x > cap ? T{} + cap : x;
  return capped < 0 ? T{} : capped;
}

template <class T>
CANDOR_EVERYWHERE T rectified_gradient(T dy, T y, float cap) {
  const T below_cap = y >= cap ? T{} : dy;
  return y > 0 ? below_cap : T{};
}

/// False for NaN.
template <class T>
CANDOR_EVERYWHERE bool is_within(T x, T limit) {
  return std::abs(x) <= limit;
}

/// What a Bound allows of a T.
template <class T>
constexpr T limit_in(double limit) {
  constexpr T largest = std::numeric_limits<T>::max();
  return limit < largest ? static_cast<T>(limit) : largest;
}

/// Whether `value` takes the place of an earlier `best` in a maximum or a minimum. The first NaN
/// keeps it.
template <class T>
CANDOR_EVERYWHERE bool displaces(T value, T best, bool largest) {
  if (is_nan(best)) return false;
  return is_nan(value) || (largest ? value > best : value < best);
}

CANDOR_EVERYWHERE float inverse_deviation(float variance, float epsilon) {
  return 1 / sqrtf(variance + epsilon);
}

}  // namespace candor::detail
