#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/work/teams.h"
#include "graph/op.h"

namespace candor::detail::cuda {

/// Of some logits: their weights are exp(logit - largest) / total.
template <class T>
struct Exponentials {
  T largest = std::numeric_limits<T>::lowest();
  T total = 0;

  /// What brings its sums to a larger logit.
  CANDOR_EVERYWHERE T factor_for(T larger) const { return std::exp(largest - larger); }

  CANDOR_EVERYWHERE Exponentials joined(Exponentials other) const {
    const T larger = std::fmax(largest, other.largest);
    return {larger, total * factor_for(larger) + other.total * other.factor_for(larger)};
  }
};

/// Softmax, cross-entropy and their kin, for Teams. An item is a row of logits.
template <class T>
struct Softmax {
  struct Total {
    Exponentials<T> sums;
    T mass = 0;       ///< Of the targets.
    T shortfall = 0;  ///< The targets times their logits' distance below the largest.

    CANDOR_EVERYWHERE T shortfall_from(T larger) const {
      return mass != 0 ? shortfall + mass * (larger - sums.largest) : shortfall;
    }
  };

  Op op;
  std::int64_t classes;
  const T* logits;
  T* out;
  // For a cross-entropy, one of these two. A label out of range, which a check reports, matches no
  // class.
  const std::int32_t* labels = nullptr;
  const T* targets = nullptr;
  const T* upstream = nullptr;

  CANDOR_EVERYWHERE Total part(std::int64_t row, Member me) const {
    const T* x = logits + row * classes;
    const std::int64_t label = labels != nullptr ? labels[row] : -1;
    Total own;
    T& largest = own.sums.largest;
    for (std::int64_t c = me.number; c < classes; c += me.of) largest = std::fmax(largest, x[c]);
    for (std::int64_t c = me.number; c < classes; c += me.of) {
      own.sums.total += std::exp(x[c] - largest);
      const T share = target(row, c, label);
      // A class that is masked out with a logit of -inf must add 0, not 0 x inf.
      if (share == 0) continue;
      own.mass += share;
      own.shortfall += share * (largest - x[c]);
    }
    return own;
  }

  CANDOR_EVERYWHERE Total join(Total a, Total b) const {
    const Exponentials<T> sums = a.sums.joined(b.sums);
    return {sums, a.mass + b.mass, a.shortfall_from(sums.largest) + b.shortfall_from(sums.largest)};
  }

  CANDOR_EVERYWHERE void finish(std::int64_t row, Member me, Total all) const {
    const T log_total = std::log(all.sums.total);
    if (op == Op::cross_entropy) {
      if (me.number == 0) out[row] = all.shortfall + (all.mass != 0 ? all.mass * log_total : 0);
      return;
    }
    const bool is_gradient = op == Op::cross_entropy_grad;
    const std::int64_t label = labels != nullptr ? labels[row] : -1;
    const T scale = (is_gradient ? all.mass : 1) / all.sums.total;
    const T factor = is_gradient ? upstream[row] : 1;
    for (std::int64_t c = me.number; c < classes; c += me.of) {
      const T below = logits[row * classes + c] - all.sums.largest;
      out[row * classes + c] = op == Op::log_softmax
                                   ? below - log_total
                                   : (std::exp(below) * scale - target(row, c, label)) * factor;
    }
  }

  CANDOR_EVERYWHERE T target(std::int64_t row, std::int64_t c, std::int64_t label) const {
    return targets != nullptr ? targets[row * classes + c] : static_cast<T>(label == c);
  }
};

}  // namespace candor::detail::cuda
