#pragma once

#include "backend/math/matrices.h"
#include "plan/kernel.h"

namespace candor::detail::cpu {

/// For a batch of any products, without an epilogue. The threads share out blocks of the results.
Kernel make_batched_products(const ProductBatch& batch);

}  // namespace candor::detail::cpu
