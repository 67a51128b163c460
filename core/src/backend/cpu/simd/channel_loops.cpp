#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

/// Calls `visit(lanes, index, column)` for each vector. One core gets half as much again from main
/// memory if it reads at several places, so this goes through four parts of the rows side by side.
template <class Visit>
[[gnu::always_inline]] inline void each(Rows rows, Visit visit) {
  constexpr int streams = 4;
  const std::int64_t most = rows.count / rows.width / streams;
  // An odd number of rows, so that the parts do not evict each other.
  const std::int64_t apart = (most > 0 && most % 2 == 0 ? most - 1 : most) * rows.width;
  for (std::int64_t start = 0; start < apart; start += rows.width) {
    for_each_vector(rows.width, [&](std::int64_t column, auto part) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int i = 0; i < streams; ++i) visit(part, start + i * apart + column, column);
    });
  }
  for (std::int64_t start = streams * apart; start < rows.count; start += rows.width) {
    const std::int64_t width = rows.count - start < rows.width ? rows.count - start : rows.width;
    for_each_vector(width,
                    [&](std::int64_t column, auto part) { visit(part, start + column, column); });
  }
}

template <bool add, bool relu>
void normalize_with(Rows rows, const NormalizeArgs& args) {
  each(rows, [a = args](auto part, std::int64_t i, std::int64_t c) {
    Vector y = (streamed(part, a.x + i) - part.load(a.mean + c)) * part.load(a.scale + c) +
               part.load(a.offset + c);
    if constexpr (add) y += streamed(part, a.addend + i);
    stream(part, a.y + i, relu ? rectify(y, a.cap) : y);
  });
}

template <bool add, bool mask>
void gradient_sums_with(Rows rows, const GradientSumsArgs& args) {
  each(rows, [a = args](auto part, std::int64_t i, std::int64_t c) {
    Vector dy = streamed(part, a.dy + i);
    if constexpr (add) dy += streamed(part, a.addend + i);
    if constexpr (mask) {
      dy = rectified_gradient(dy, streamed(part, a.y + i), a.cap);
      part.store(a.masked + i, dy);
    }
    add_to(part, a.sum + c, dy);
    add_to(part, a.centred_dot + c, dy * (streamed(part, a.x + i) - part.load(a.mean + c)));
  });
}

}  // namespace

void column_sums(Rows rows, const float* x, float* sums) {
  each(rows, [=](auto part, std::int64_t i, std::int64_t c) {
    add_to(part, sums + c, streamed(part, x + i));
  });
}

void shifted_moments(Rows rows, const float* x, const float* shift, float* sum, float* squares) {
  each(rows, [=](auto part, std::int64_t i, std::int64_t c) {
    const Vector shifted = streamed(part, x + i) - part.load(shift + c);
    add_to(part, sum + c, shifted);
    add_to(part, squares + c, shifted * shifted);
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
  each(rows, [a = args](auto part, std::int64_t i, std::int64_t c) {
    const Vector centred = streamed(part, a.x + i) - part.load(a.mean + c);
    part.store(a.dx + i, streamed(part, a.dy + i) * part.load(a.scale + c) +
                             centred * part.load(a.slope + c) + part.load(a.offset + c));
  });
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
