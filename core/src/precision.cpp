#include "candor/precision.h"

#include <atomic>

#include "cpu/simd/loops.h"
#include "diagnostics/report.h"

namespace candor {
namespace {

constinit std::atomic<ProductPrecision> chosen_precision = ProductPrecision::float32;

}  // namespace

void set_product_precision(ProductPrecision precision, Location where) {
  const detail::OpScope scope("set_product_precision", where);
  if (precision == ProductPrecision::bfloat16 && detail::cpu::pair_loops() == nullptr) {
    detail::warn({.code = "precision-unavailable",
                  .message = "this CPU has no bfloat16 instructions, so products stay in float32",
                  .fix = "run on a CPU with AVX-512 BF16, or leave out this call"});
    return;
  }
  chosen_precision = precision;
}

ProductPrecision product_precision() { return chosen_precision.load(std::memory_order_relaxed); }

}  // namespace candor
