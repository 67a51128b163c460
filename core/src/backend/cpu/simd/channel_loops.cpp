#include "backend/cpu/simd/target.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

/// Calls `element(index, column)` for each value.
template <class Element>
void each(Rows rows, Element element) {
  for (std::int64_t start = 0; start < rows.count; start += rows.width) {
    const std::int64_t width = rows.count - start < rows.width ? rows.count - start : rows.width;
#pragma omp simd
    for (std::int64_t column = 0; column < width; ++column) element(start + column, column);
  }
}

template <bool add, bool relu>
void normalize_with(Rows rows, const NormalizeArgs& args) {
  each(rows, [a = args](std::int64_t i, std::int64_t c) {
    float y = (a.x[i] - a.mean[c]) * a.scale[c] + a.offset[c];
    if constexpr (add) y += a.addend[i];
    a.y[i] = relu ? rectify(y, a.cap) : y;
  });
}

template <bool add, bool mask>
void gradient_sums_with(Rows rows, const GradientSumsArgs& args) {
  each(rows, [a = args](std::int64_t i, std::int64_t c) {
    float dy = a.dy[i];
    if constexpr (add) dy += a.addend[i];
    if constexpr (mask) {
      dy = rectified_gradient(dy, a.y[i], a.cap);
      a.masked[i] = dy;
    }
    a.sum[c] += dy;
    a.centred_dot[c] += dy * (a.x[i] - a.mean[c]);
  });
}

}  // namespace

void column_sums(Rows rows, const float* x, float* sums) {
  each(rows, [=](std::int64_t i, std::int64_t c) { sums[c] += x[i]; });
}

void shifted_moments(Rows rows, const float* x, const float* shift, float* sum, float* squares) {
  each(rows, [=](std::int64_t i, std::int64_t c) {
    const float shifted = x[i] - shift[c];
    sum[c] += shifted;
    squares[c] += shifted * shifted;
  });
}

void gradient_sums(Rows rows, const GradientSumsArgs& args) {
  if (args.y == nullptr) {
    gradient_sums_with<false, false>(rows, args);
  } else if (args.addend == nullptr) {
    gradient_sums_with<false, true>(rows, args);
  } else {
    gradient_sums_with<true, true>(rows, args);
  }
}

void normalize(Rows rows, const NormalizeArgs& args) {
  if (args.addend != nullptr) {
    (args.relu ? normalize_with<true, true> : normalize_with<true, false>)(rows, args);
  } else {
    (args.relu ? normalize_with<false, true> : normalize_with<false, false>)(rows, args);
  }
}

void input_gradient(Rows rows, const InputGradientArgs& args) {
  each(rows, [a = args](std::int64_t i, std::int64_t c) {
    a.dx[i] = a.dy[i] * a.scale[c] + (a.x[i] - a.mean[c]) * a.slope[c] + a.offset[c];
  });
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
