#pragma once

#include <cstdint>
#include <string>

#include "backend/cpu/conv/convolution.h"
#include "backend/math/matrices.h"
#include "plan/kernel.h"

// All use of oneDNN, and so every difference between its versions 2 and 3, is in onednn.cpp.

namespace candor::detail::cpu {

struct OneDnn {
  /// As in "oneDNN 3.13.4".
  std::string (*version)();
  /// c = a x b over only `terms` of the inner axis, from the one at `first`.
  void (*multiply)(const Product& product, std::int64_t first, std::int64_t terms, const float* a,
                   const float* b, float* c);
  /// For a convolution of several groups, with the activations left channels-last.
  Kernel (*make_convolution)(const Convolution& convolution);
};

/// Null in a build without it, and wherever our loops are the portable ones: its own are tuned for
/// AVX2 and beyond.
const OneDnn* onednn();

}  // namespace candor::detail::cpu
