#pragma once

#include "candor/location.h"

namespace candor {

enum class ProductPrecision {
  float32,
  bfloat16,  ///< The factors are rounded to 8 significant bits. Sums and tensors stay float32.
  tensor_float32,  ///< To 11 significant bits, on a GPU.
};

/// Lets convolutions and matrix products, on every thread, multiply in less than float32 wherever
/// that is faster. If no device has instructions for it, it warns and they stay in float32.
/// In bfloat16, inference on the CPU also keeps its copy of the weights at half the size.
void set_product_precision(ProductPrecision precision, Location where = Location::current());
/// The one in use.
ProductPrecision product_precision();

}  // namespace candor
