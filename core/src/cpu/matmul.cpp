#include "cpu/channels.h"
#include "cpu/kernels.h"
#include "cpu/onednn.h"

namespace candor::detail::cpu {

Kernel make_matmul(const Instruction& instruction) {
  const Shape& a = instruction.inputs[0].shape;
  const Shape& result = instruction.outputs[0].shape;
  const auto transposed = instruction.get<Transposes>();
  const Product product{result[-2], result[-1], a[transposed.a ? -2 : -1], transposed.a,
                        transposed.b};
  const std::int64_t count = extent(result, 0, result.rank() - 2);
  const Channels columns(count * product.m, product.n);

  const auto run = [=, fused = instruction.fused](const Operands& io) {
    const auto [m, n, k, transpose_a, transpose_b] = product;
    for (std::int64_t i = 0; i < count; ++i) {
      multiply(product, io.in(0) + i * m * k, io.in(1) + i * k * n, io.out() + i * m * n);
    }
    if (!fused.bias && !fused.relu) return;
    const float* bias = nullptr;
    if (fused.bias) {
      bias = columns.spread(reinterpret_cast<float*>(io.scratch),
                            [&](std::int64_t c) { return io.in(2)[c]; });
    }
    columns.run([&](std::int64_t offset, Rows rows) {
      loops().add_bias(rows, bias, fused.relu, io.out() + offset);
    });
  };
  return {run, columns.width() * sizeof(float)};
}

}  // namespace candor::detail::cpu
