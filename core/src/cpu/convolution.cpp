#include "cpu/kernels.h"
#include "cpu/onednn.h"
#include "cpu/parallel.h"
#include "cpu/simd/loops.h"

namespace candor::detail::cpu {
namespace {

/// A 1x1 convolution with no stride is a matrix product over the pixels. As one, it reads the
/// weights where they lie, which oneDNN's convolution would first copy into a layout of its own.
Kernel make_pointwise(Instruction instruction) {
  const auto flatten = [](Value& value) {
    value.shape = {extent(value.shape, 0, 3), value.shape[3]};
  };
  flatten(instruction.inputs[0]);
  flatten(instruction.inputs[1]);
  flatten(instruction.outputs[0]);
  instruction.attributes =
      Transposes{instruction.op == Op::conv_kernel_grad, instruction.op == Op::conv_input_grad};
  instruction.op = Op::matmul;
  return make_matmul(instruction);
}

}  // namespace

Kernel make_convolution(const Instruction& instruction) {
  const auto& window = instruction.get<Window>();
  if (window.size == 1 && window.strides == 1 && window.groups == 1) {
    return make_pointwise(instruction);
  }
  if (instruction.op == Op::conv_kernel_grad) {
    if (std::optional<Kernel> direct = make_direct_kernel_gradient(instruction)) {
      return std::move(*direct);
    }
  }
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
