#pragma once

#include <cstdint>
#include <string>

#include "plan/backend.h"

// All use of oneDNN, and so every difference between its versions 2 and 3, is in onednn.cpp.

namespace candor::detail::cpu {

/// (m, k) x (k, n). A transposed side is stored the other way round.
struct Product {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool transpose_a;
  bool transpose_b;
};

/// c = a x b, all row-major, for any size.
void multiply(const Product& product, const float* a, const float* b, float* c);

/// Op::conv, conv_input_grad or conv_kernel_grad, with activations left in NHWC. It adds a fused
/// bias, but leaves a fused ReLU to the caller.
Kernel make_onednn_convolution(const Instruction& instruction);

/// As in "oneDNN 3.13.4".
std::string onednn_version();

}  // namespace candor::detail::cpu
