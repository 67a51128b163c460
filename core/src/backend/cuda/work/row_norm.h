#pragma once

#include "backend/cuda/work/folds.h"

// Layer norm and RMS norm.

namespace candor::detail::cuda {

/// A row is standardized as (x - centre) * scale.
struct RowMoments {
  float centre;
  float scale;
};

/// For Teams. An item is a row. It writes `y`, or `moments`.
struct RowNorm {
  using Total = Spread;

  std::int64_t width;
  float epsilon;
  bool centres;
  const float* x;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  float* y = nullptr;
  RowMoments* moments = nullptr;

  CANDOR_EVERYWHERE Total part(std::int64_t row, Member me) const {
    const float* values = x + row * width;
    Spread own;
    for (std::int64_t i = me.number; i < width; i += me.of, ++own.count) own.mean += values[i];
    own.mean = centres && own.count > 0 ? own.mean / own.count : 0;
    for (std::int64_t i = me.number; i < width; i += me.of) {
      own.squares += (values[i] - own.mean) * (values[i] - own.mean);
    }
    return own;
  }

  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return a.joined(b); }

  CANDOR_EVERYWHERE void finish(std::int64_t row, Member me, Total all) const {
    const float scale = inverse_deviation(all.squares / all.count, epsilon);
    if (moments != nullptr) {
      if (me.number == 0) moments[row] = {all.mean, scale};
      return;
    }
    for (std::int64_t i = me.number; i < width; i += me.of) {
      y[row * width + i] = (x[row * width + i] - all.mean) * scale * gamma[i] + beta[i];
    }
  }
};

/// What both kinds of gradient add up.
struct NormedGradients {
  struct Total {
    float sum = 0;
    float dot = 0;  ///< With the standardized values.
  };

  const float* x;
  const float* dy;
  const RowMoments* moments;

  CANDOR_EVERYWHERE float standardized(std::int64_t at, std::int64_t row) const {
    return (x[at] - moments[row].centre) * moments[row].scale;
  }
  CANDOR_EVERYWHERE Total join(Total a, Total b) const { return {a.sum + b.sum, a.dot + b.dot}; }
};

/// The input's, for Teams. An item is a row.
struct RowNormGradient : NormedGradients {
  std::int64_t width;
  bool centres;
  const float* gamma;
  float* dx;

  CANDOR_EVERYWHERE Total part(std::int64_t row, Member me) const {
    Total own;
    for (std::int64_t i = me.number; i < width; i += me.of) {
      const float gradient = dy[row * width + i] * gamma[i];
      own = join(own, {gradient, gradient * standardized(row * width + i, row)});
    }
    return own;
  }

  CANDOR_EVERYWHERE void finish(std::int64_t row, Member me, Total all) const {
    const float through_centre = centres ? all.sum / static_cast<float>(width) : 0;
    const float through_scale = all.dot / static_cast<float>(width);
    for (std::int64_t i = me.number; i < width; i += me.of) {
      const std::int64_t at = row * width + i;
      dx[at] = moments[row].scale *
               (dy[at] * gamma[i] - through_centre - standardized(at, row) * through_scale);
    }
  }
};

/// Gamma's and beta's, for a Fold over the rows.
struct RowNormSums : NormedGradients {
  float* d_gamma;
  float* d_beta;

  CANDOR_EVERYWHERE Total term(std::int64_t at, std::int64_t row, std::int64_t) const {
    return {dy[at], dy[at] * standardized(at, row)};
  }
  CANDOR_EVERYWHERE void finish(std::int64_t i, Total total) const {
    d_gamma[i] = total.dot;
    d_beta[i] = total.sum;
  }
};

}  // namespace candor::detail::cuda
