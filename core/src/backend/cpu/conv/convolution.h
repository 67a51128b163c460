#pragma once

#include <functional>
#include <string>

#include "backend/cpu/simd/loops.h"
#include "candor/precision.h"
#include "plan/kernel.h"

// The algorithms that compute a convolution or one of its gradients. choose.cpp picks among them.

namespace candor::detail::cpu {

/// One float32 accumulator drifts beyond about so many terms. Longer sums are made in blocks.
constexpr std::int64_t most_unblocked_terms = 65'536;
constexpr std::int64_t block_terms = 8192;

/// One of the three passes. `x` and `y` are the forward pass's images and result, whichever it is.
/// Only the direct algorithm and oneDNN take volumes as well.
struct Convolution {
  Op pass;
  Shape x;
  Shape y;
  Window window;
  ProductPrecision precision = ProductPrecision::float32;
  bool infers = false;  ///< See Instruction.

  bool is_transposed() const { return pass == Op::conv_input_grad; }
  /// The images that the kernel slides over, and those that come of it.
  const Shape& source() const { return is_transposed() ? y : x; }
  const Shape& target() const { return is_transposed() ? x : y; }
  Convolution with_source(const Shape& images) const {
    return {pass, is_transposed() ? x : images, is_transposed() ? images : y, window, precision};
  }
  std::int64_t taps() const { return window.taps(); }
  std::int64_t weights() const { return taps() * x[-1] / window.groups * y[-1]; }
  bool is_depthwise() const {
    return window.groups > 1 && window.groups == x[-1] && x[-1] == y[-1];
  }
  /// Whether its images are too large for the cores' caches, and so worth fetching ahead.
  bool streams() const { return x.elements() + y.elements() > 1 << 18; }
  /// The direct algorithm adds those up in blocks, as long as it has no epilogue to apply.
  bool has_long_patches() const {
    return pass != Op::conv_kernel_grad && taps() * source()[-1] > most_unblocked_terms;
  }
};

/// Null unless the direct algorithm multiplies in bfloat16. The terms of a sum go in pairs: of
/// pixels for a kernel's gradient, and otherwise of channels.
inline const PairLoops* paired_loops(const Convolution& c) {
  const bool pairs_up = c.pass == Op::conv_kernel_grad || c.source()[-1] % 2 == 0;
  const bool pays = c.source()[-1] >= 16 && c.target()[-1] >= 16;
  return c.precision == ProductPrecision::bfloat16 && pairs_up && pays ? pair_loops() : nullptr;
}

inline bool is_on_tiles(const Convolution& c) {
  return paired_loops(c) != nullptr && paired_loops(c)->on_tiles;
}

/// An op's two inputs and its result. A kernel's gradient has no epilogue.
struct Factors {
  const float* first;
  const float* second;
  float* result;
  Epilogue epilogue;
  float* scratch;
  const float* packed = nullptr;  ///< The second, if it has been kept in the algorithm's packing.
};

struct Algorithm {
  std::function<void(const Factors&)> run;
  std::int64_t scratch_floats;
  std::string name;
  std::optional<Kernel::Packing> packing{};
};

Algorithm choose_algorithm(const Convolution& convolution);

/// For any convolution of one group: the first for the forward pass and the input's gradient.
Algorithm direct(const Convolution& convolution);
Algorithm direct_kernel_gradient(const Convolution& convolution);

/// Any pass, with a group for each channel and filter.
Algorithm depthwise(const Convolution& convolution);

/// Any pass with any groups, as a convolution for each of them. It has no epilogue.
Algorithm group_by_group(const Convolution& convolution);

/// As direct, for a 3x3 or 2x2 window with no stride or dilation.
Algorithm winograd(const Convolution& convolution);
Algorithm winograd_kernel_gradient(const Convolution& convolution);

/// Any pass of a 3x3 convolution whose images are `x` with each pixel repeated 2x2 times.
Algorithm upsampled(const Convolution& convolution);

}  // namespace candor::detail::cpu
