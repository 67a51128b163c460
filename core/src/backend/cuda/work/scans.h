#pragma once

#include <type_traits>

#include "backend/cuda/work/sorting.h"

namespace candor::detail::cuda {

/// A cumsum. An item is a stretch of a line. A line of several is gone over twice: first for the
/// total of each, and then for the results.
template <class T>
struct RunningTotals {
  using Total = std::conditional_t<std::is_integral_v<T>, __int128_t, double>;

  Lines lines;
  Divisor64 line_count;
  std::int64_t stretch;
  bool exclusive;
  bool reverse;
  const T* x;
  Total* totals;             ///< (stretches, lines).
  T* out;                    ///< Null the first time.
  std::uint8_t* overflowed;  ///< For integers.

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const std::int64_t line = item % line_count;
    const std::int64_t length = lines.length.size();
    Total total = 0;
    for (std::int64_t before = line; out != nullptr && before < item; before += line_count.size()) {
      total += totals[before];
    }
    const std::int64_t first = item / line_count * stretch;
    for (std::int64_t k = first; k < first + stretch && k < length; ++k) {
      const std::int64_t at = lines.place_of(line, reverse ? length - 1 - k : k);
      const Total shown = exclusive ? total : total + x[at];
      total += x[at];
      if (out == nullptr) continue;
      out[at] = static_cast<T>(shown);
      if (std::is_integral_v<T> && out[at] != shown) *overflowed = 1;
    }
    if (out == nullptr) totals[item] = total;
  }
};

}  // namespace candor::detail::cuda
