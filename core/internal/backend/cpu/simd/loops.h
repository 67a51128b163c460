#pragma once

#include <cstdint>

#include "backend/cpu/simd/attention_loops.h"
#include "backend/cpu/simd/product_loops.h"
#include "backend/math/pooling.h"
#include "graph/function.h"

// The single-threaded inner loops of our own kernels. The sources in this folder are built once for
// each instruction set, into a namespace of its name. They keep out of the standard library's
// containers, whose inline code the linker might otherwise share between instruction sets.

namespace candor::detail::cpu {

/// An operand of an element-wise loop: an array, or one value for all.
template <class T>
struct Lane {
  const T* data = nullptr;
  bool uniform = false;
};

/// A run of NHWC values, cut into rows of `width`: a multiple of the channel count, wide enough to
/// fill vectors. Per-channel arrays are repeated to that width. The last row may be short.
struct Rows {
  std::int64_t count;
  std::int64_t width;
};

/// The least and the greatest of some values. If any is NaN, so is one of these.
struct Ends {
  float low;
  float high;
};

struct NormalizeArgs {
  const float* x;
  const float* addend;  ///< May be null.
  const float* mean;
  const float* scale;
  const float* offset;
  bool relu;
  float cap;
  float* y;
};

struct GradientSumsArgs {
  const float* dy;
  const float* addend;  ///< Added to dy; may be null. Needs `y`.
  const float* y;       ///< Masks dy, which is then written to `masked`; may be null.
  const float* x;
  const float* mean;
  float* masked;
  float* sum;          ///< Gains dy.
  float* centred_dot;  ///< Gains dy * (x - mean).
  float cap;
};

/// dx = dy * scale + (x - mean) * slope + offset
struct InputGradientArgs {
  const float* dy;
  const float* x;
  const float* mean;
  const float* scale;
  const float* slope;
  const float* offset;
  float* dx;
};

/// Some rows of a layer norm, or without `centres` of an RMS norm.
struct NormRows {
  std::int64_t count;
  std::int64_t width;
  const float* x;
  const float* gamma;
  float epsilon;
  bool centres;
};

struct Loops {
  const char* instruction_set;

  /// `out` may be one of the operands. At least one of them is not uniform, unless `count` is 1.
  void (*map)(Function, const Lane<float>* operands, float* out, std::int64_t count);
  float (*sum)(const float* x, std::int64_t count);
  Ends (*ends)(const float* x, std::int64_t count);
  bool (*all_within)(const float* x, std::int64_t count, float limit);

  /// These three add to their sums.
  void (*column_sums)(Rows, const float* x, float* sums);
  void (*shifted_moments)(Rows, const float* x, const float* shift, float* sum, float* squares);
  void (*gradient_sums)(Rows, const GradientSumsArgs&);
  void (*normalize)(Rows, const NormalizeArgs&);
  void (*input_gradient)(Rows, const InputGradientArgs&);

  /// For one image. With `winners`, only the place of its largest value in each window counts.
  void (*pool)(const PoolGeometry&, const float* large, const float* winners, float* small);
  void (*unpool)(const PoolGeometry&, const float* small, const float* winners, float* large);

  void (*normalize_rows)(const NormRows&, const float* beta, float* y);
  /// Adds to `sums`, which are gamma's gradient and then beta's. `dx` may be `dy`.
  void (*row_norm_gradients)(const NormRows&, const float* dy, float* dx, float* sums);

  AttentionLoops attention;
  ProductLoops products;
};

/// The widest that this CPU can run, or that CANDOR_ISA allows.
const Loops& loops();

/// Those, or narrower ones whose vectors a row of `columns` fills better.
const ProductLoops& product_loops(std::int64_t columns);

/// Null if the CPU, or CANDOR_ISA, does not allow them.
const PairLoops* pair_loops();

}  // namespace candor::detail::cpu
