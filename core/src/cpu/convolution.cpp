#include "cpu/kernels.h"
#include "cpu/onednn.h"
#include "cpu/parallel.h"
#include "cpu/simd/loops.h"

namespace candor::detail::cpu {

Kernel make_convolution(const Instruction& instruction) {
  Kernel kernel = make_onednn_convolution(instruction);
  if (!instruction.fused.relu) return kernel;
  // Not oneDNN's ReLU post-op, which turns NaN into 0 and would hide a broken input or weight.
  const Partition values(instruction.outputs[0].elements());
  kernel.run = [values, convolve = std::move(kernel.run)](const Operands& io) {
    convolve(io);
    values.run([&](int, std::int64_t begin, std::int64_t end) {
      const Lane<float> lane{io.out() + begin};
      loops().map(Function::relu, &lane, io.out() + begin, end - begin);
    });
  };
  return kernel;
}

}  // namespace candor::detail::cpu
