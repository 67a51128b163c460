#pragma once

#include "candor/location.h"

namespace candor {

enum class ProductPrecision {
  float32,
  bfloat16,  ///< The factors are rounded to 8 significant bits. Sums and tensors stay float32.
};

/// Lets convolutions and matrix products, on every thread, multiply in less than float32 wherever
/// that is faster. On a CPU with no instructions for it, it warns and they stay in float32.
void set_product_precision(ProductPrecision precision, Location where = Location::current());
/// The one in use.
ProductPrecision product_precision();

}  // namespace candor
