#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>
#include <utility>

#include "backend/cpu/channels.h"
#include "backend/cpu/kernels.h"
#include "backend/math/elements.h"
#include "plan/faults.h"

namespace candor::detail::cpu {
namespace {

using Kind = Reduction::Kind;

/// Float32 adds up this many values at a time, and float64 the rest.
constexpr std::int64_t values_in_float = 1024;

/// Any reduction, one result at a time. `fold(first, stride)` gives a result.
template <class In, class Out, class Fold>
Kernel by_result(Folding f, Fold fold) {
  return {[=, results = Partition(f.outer * f.inner, f.folded)](const Operands& io) {
    results.run([&](int, std::int64_t begin, std::int64_t end) {
      std::int64_t slab = begin / f.inner;
      std::int64_t column = begin % f.inner;
      for (std::int64_t i = begin; i < end; ++i) {
        const In* first = io.in<In>(0) + (f.folded == 0 ? 0 : slab * f.folded * f.inner + column);
        io.out<Out>()[i] = static_cast<Out>(fold(first, f.inner));
        if (++column < f.inner) continue;
        column = 0;
        ++slab;
      }
    });
  }};
}

template <class T>
Kernel extreme(Folding f, Kind kind) {
  const bool largest = kind == Kind::max || kind == Kind::argmax;
  const auto position = [=](const T* x, std::int64_t stride) {
    std::int64_t best = 0;
    for (std::int64_t i = 1; i < f.folded; ++i) {
      if (displaces(x[i * stride], x[best * stride], largest)) best = i;
    }
    return best;
  };
  if (kind == Kind::argmax || kind == Kind::argmin) return by_result<T, std::int32_t>(f, position);
  return by_result<T, T>(
      f, [=](const T* x, std::int64_t stride) { return x[position(x, stride) * stride]; });
}

template <class T>
Kernel strided_sum(Folding f, double divisor) {
  return by_result<T, T>(f, [=](const T* x, std::int64_t stride) {
    double total = 0;
    for (std::int64_t i = 0; i < f.folded; ++i) total += x[i * stride];
    return total / divisor;
  });
}

template <class T>
Kernel integer_sum(Folding f) {
  const auto overflowed = std::make_shared<std::atomic<bool>>();
  const Kernel add = by_result<T, T>(f, [=](const T* x, std::int64_t stride) {
    std::int64_t total = 0;
    for (std::int64_t i = 0; i < f.folded; ++i) {
      if (__builtin_add_overflow(total, x[i * stride], &total)) *overflowed = true;
    }
    if (!std::in_range<T>(total)) *overflowed = true;
    return total;
  });
  return {[=](const Operands& io) {
    add.run(io);
    if (overflowed->exchange(false)) throw overflow_fault(stored_as<T>);
  }};
}

/// Folds each row by `fold(first, count)`, and long ones in stretches, which the threads can share.
/// `join(their results)` gives the result.
template <class Fold, class Join>
Kernel by_rows(Folding f, Fold fold, Join join) {
  constexpr std::int64_t stretch = 16 * values_in_float;
  if (f.folded <= stretch) {
    return by_result<float, float>(f, [=](const float* x, std::int64_t) {
      const double whole = fold(x, f.folded);
      return join(std::span(&whole, 1));
    });
  }
  const std::int64_t each = divide_up(f.folded, stretch);
  const auto run = [=, all = Partition(f.outer * each, stretch)](const Operands& io) {
    auto* parts = reinterpret_cast<double*>(io.scratch);
    all.for_each([&](std::int64_t i) {
      const std::int64_t first = i % each * stretch;
      parts[i] = fold(io.in(0) + i / each * f.folded + first, std::min(stretch, f.folded - first));
    });
    for (std::int64_t row = 0; row < f.outer; ++row) {
      io.out()[row] = static_cast<float>(join(std::span<const double>(parts + row * each, each)));
    }
  };
  return {run, f.outer * each * sizeof(double)};
}

Kernel row_extremes(Folding f, Kind kind) {
  const bool largest = kind == Kind::max;
  const auto fold = [=, ends = loops().ends](const float* x, std::int64_t count) {
    const auto [low, high] = ends(x, count);
    if (std::isnan(low) || std::isnan(high)) return low + high;
    return largest ? high : low;
  };
  return by_rows(f, fold, [=](std::span<const double> parts) {
    double best = parts.front();
    for (const double part : parts) best = displaces(part, best, largest) ? part : best;
    return best;
  });
}

Kernel row_sums(Folding f, double divisor) {
  const auto fold = [sum = loops().sum](const float* x, std::int64_t count) {
    double total = 0;
    for (std::int64_t i = 0; i < count; i += values_in_float) {
      total += sum(x + i, std::min(values_in_float, count - i));
    }
    return total;
  };
  return by_rows(f, fold, [=](std::span<const double> parts) {
    return std::accumulate(parts.begin(), parts.end(), 0.0) / divisor;
  });
}

/// Many short sums down columns, as in global pooling: the threads share out the outer axis.
Kernel short_column_sums(Folding f, double divisor) {
  return {[=, slabs = Partition(f.outer, f.folded * f.inner)](const Operands& io) {
    slabs.for_each([&](std::int64_t slab) {
      float* out = io.out() + slab * f.inner;
      std::fill_n(out, f.inner, 0.0F);
      loops().column_sums({f.folded * f.inner, f.inner}, io.in(0) + slab * f.folded * f.inner, out);
      for (std::int64_t i = 0; i < f.inner && divisor != 1; ++i) {
        out[i] /= static_cast<float>(divisor);
      }
    });
  }};
}

/// Long sums down columns, as in a bias's gradient: the threads share out the rows.
Kernel long_column_sums(Folding f, double divisor) {
  const Channels columns(f.folded, f.inner);
  const auto run = [=](const Operands& io) {
    for (std::int64_t slab = 0; slab < f.outer; ++slab) {
      const float* x = io.in(0) + slab * f.folded * f.inner;
      const double* totals =
          columns.sum(1, io.scratch, [&](std::int64_t offset, Rows rows, float* sums) {
            loops().column_sums(rows, x + offset, sums);
          });
      for (std::int64_t i = 0; i < f.inner; ++i) {
        io.out()[slab * f.inner + i] = static_cast<float>(totals[i] / divisor);
      }
    }
  };
  return {run, columns.sum_scratch_bytes(1)};
}

}  // namespace

Kernel make_reduce(const Instruction& instruction) {
  const Value& x = instruction.inputs[0];
  const auto [kind, first, last] = instruction.get<Reduction>();
  const Folding f = folding_of(x.shape, first, last);
  if ((kind == Kind::max || kind == Kind::min) && x.dtype == DType::float32 && f.inner == 1) {
    return row_extremes(f, kind);
  }
  if (kind != Kind::sum && kind != Kind::mean) {
    return visit_number(x.dtype, [&, how = kind]<class T>(T) { return extreme<T>(f, how); });
  }
  if (x.dtype == DType::int32) return integer_sum<std::int32_t>(f);
  if (x.dtype == DType::int64) return integer_sum<std::int64_t>(f);
  const double divisor = kind == Kind::mean ? static_cast<double>(f.folded) : 1;
  if (x.dtype == DType::float64) return strided_sum<double>(f, divisor);
  const bool fills_no_vector = f.folded * f.inner < 8;
  if (fills_no_vector) return strided_sum<float>(f, divisor);
  if (f.inner == 1) return row_sums(f, divisor);
  const bool is_short = f.folded <= (f.outer > 1 ? values_in_float : 64);
  return is_short ? short_column_sums(f, divisor) : long_column_sums(f, divisor);
}

}  // namespace candor::detail::cpu
