#pragma once

#include <limits>
#include <type_traits>

#include "backend/cuda/work/divisor.h"
#include "backend/cuda/work/teams.h"
#include "backend/math/elements.h"

// Reductions of (outer, folded, inner) to (outer, inner). A Rule has a Total, whose default is that
// of no terms, and says what a term is, how two totals join, and what becomes of the last.

namespace candor::detail::cuda {

/// For Teams. Where the results are too few to fill the GPU, each is folded in several parts, and
/// Gathered joins those. An item is an element of (outer, parts, inner).
template <class Rule>
struct Fold {
  using Total = typename Rule::Total;

  Rule rule;
  std::int64_t folded;
  Divisor64 inner;
  Divisor64 parts;
  Total* partial;  ///< (outer, inner, parts).

  CANDOR_EVERYWHERE Total part(std::int64_t item, Member me) const {
    const std::int64_t column = inner.take_from(item);
    const std::int64_t step = parts.size() * me.of;
    std::int64_t k = parts.take_from(item) * me.of + me.number;
    const std::int64_t first = item * folded * inner.size() + column;
    const auto term = [&](std::int64_t at) {
      return rule.term(first + at * inner.size(), at, column);
    };
    Total total{};
    for (; k + 3 * step < folded; k += 4 * step) {
      const std::array terms{term(k), term(k + step), term(k + 2 * step), term(k + 3 * step)};
      total = join(total, join(join(terms[0], terms[1]), join(terms[2], terms[3])));
    }
    for (; k < folded; k += step) total = join(total, term(k));
    return total;
  }

  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return rule.join(a, b); }

  CANDOR_EVERYWHERE void finish(std::int64_t item, Member me, Total total) const {
    if (me.number > 0) return;
    if (parts.size() == 1) return rule.finish(item, total);
    const std::int64_t column = inner.take_from(item);
    const std::int64_t part = parts.take_from(item);
    partial[(item * inner.size() + column) * parts.size() + part] = total;
  }
};

/// For Teams. An item is a result.
template <class Rule>
struct Gathered {
  using Total = typename Rule::Total;

  Rule rule;
  std::int64_t parts;
  const Total* partial;

  CANDOR_EVERYWHERE Total part(std::int64_t item, Member me) const {
    Total total{};
    for (std::int64_t k = me.number; k < parts; k += me.of) {
      total = join(total, partial[item * parts + k]);
    }
    return total;
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return rule.join(a, b); }
  CANDOR_EVERYWHERE void finish(std::int64_t item, Member me, Total total) const {
    if (me.number == 0) rule.finish(item, total);
  }
};

template <class T>
struct Sum {
  using Total = std::conditional_t<std::is_integral_v<T>, __int128_t, T>;

  const T* x;
  T* out;
  Total divisor;
  std::uint8_t* overflowed = nullptr;  ///< For integers.

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t, std::int64_t) const { return x[at]; }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return a + b; }
  CANDOR_EVERYWHERE void finish(std::int64_t i, Total total) const {
    out[i] = static_cast<T>(std::is_integral_v<T> ? total : total / divisor);
    if (std::is_integral_v<T> && out[i] != total) *overflowed = 1;
  }
};

template <class T>
struct Extreme {
  struct Total {
    T value = 0;
    std::int64_t position = -1;
  };

  const T* x;
  void* out;
  bool largest;
  bool gives_position;

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t k, std::int64_t) const {
    return {x[at], k};
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const {
    const Total earlier = a.position < b.position ? a : b;
    const Total later = a.position < b.position ? b : a;
    return earlier.position < 0 || displaces(later.value, earlier.value, largest) ? later : earlier;
  }
  CANDOR_EVERYWHERE void finish(std::int64_t i, Total best) const {
    if (gives_position) {
      static_cast<std::int32_t*>(out)[i] = static_cast<std::int32_t>(best.position);
    } else {
      static_cast<T*>(out)[i] = best.value;
    }
  }
};

/// The mean of some values, and the sum of their squared deviations from it.
struct Spread {
  float count = 0;
  float mean = 0;
  float squares = 0;

  /// After Chan, Golub and LeVeque (1979).
  CANDOR_EVERYWHERE Spread joined(Spread other) const {
    if (other.count == 0) return *this;
    const float share = other.count / (count + other.count);
    const float gap = other.mean - mean;
    return {count + other.count, mean + gap * share,
            squares + other.squares + gap * (gap * (count * share))};
  }
};

/// Measured from the channel's first value, they keep their digits when the mean dwarfs the
/// deviation.
struct Moments {
  using Total = Spread;

  const float* x;
  float* out;
  std::int64_t channels;

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t, std::int64_t channel) const {
    return {1, x[at] - x[channel], 0};
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return a.joined(b); }
  CANDOR_EVERYWHERE void finish(std::int64_t channel, Total total) const {
    out[channel] = x[channel] + total.mean;
    out[channels + channel] = total.squares / total.count;
  }
};

/// An Op::batch_norm_sums, with what was fused into it.
struct GradientSums {
  struct Total {
    float sum = 0;
    float centred_dot = 0;
  };

  const float* dy;
  const float* x;
  const float* moments;
  const float* y;       ///< Masks dy, which is then written to `masked`; may be null.
  const float* addend;  ///< May be null.
  float* masked;
  float* out;
  std::int64_t channels;
  float epsilon;
  float cap;

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t, std::int64_t channel) const {
    float gradient = addend != nullptr ? dy[at] + addend[at] : dy[at];
    if (y != nullptr) masked[at] = gradient = rectified_gradient(gradient, y[at], cap);
    return {gradient, gradient * (x[at] - moments[channel])};
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const {
    return {a.sum + b.sum, a.centred_dot + b.centred_dot};
  }
  CANDOR_EVERYWHERE void finish(std::int64_t channel, Total total) const {
    out[channel] = total.sum;
    out[channels + channel] =
        total.centred_dot * inverse_deviation(moments[channels + channel], epsilon);
  }
};

// The totals of these two are verdicts, for the host to read.

struct FirstOutside {
  struct Total {
    std::int64_t position = std::numeric_limits<std::int64_t>::max();
    std::int64_t index = 0;
  };

  const std::int32_t* indices;
  std::int64_t size;
  Total* out;

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t, std::int64_t) const {
    return indices[at] < 0 || indices[at] >= size ? Total{at, indices[at]} : Total{};
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return a.position < b.position ? a : b; }
  CANDOR_EVERYWHERE void finish(std::int64_t, Total total) const { *out = total; }
};

/// NaN passes, for the step to trace.
struct Bounds {
  struct Total {
    float lowest = std::numeric_limits<float>::infinity();
    float highest = -std::numeric_limits<float>::infinity();
  };

  const float* x;
  Total* out;

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t, std::int64_t) const {
    return {x[at], x[at]};
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const {
    return {fminf(a.lowest, b.lowest), fmaxf(a.highest, b.highest)};
  }
  CANDOR_EVERYWHERE void finish(std::int64_t, Total total) const { *out = total; }
};

}  // namespace candor::detail::cuda
