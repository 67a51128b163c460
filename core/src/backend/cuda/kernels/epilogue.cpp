#include "backend/cuda/kernels/kernels.h"

namespace candor::detail::cuda {
namespace {

Epilogue epilogue_of(const Fused& fused, std::int64_t channels, const Operands& io) {
  Epilogue epilogue{.relu = fused.relu, .cap = fused.cap};
  if (fused.bias) epilogue.bias = io.in(Fused::bias_at);
  if (fused.norm) {
    epilogue.means = io.in(fused.norm_at());
    epilogue.variances = epilogue.means + channels;
    epilogue.gamma = io.in(fused.norm_at() + 1);
    epilogue.beta = io.in(fused.norm_at() + 2);
    epilogue.epsilon = *fused.norm;
  }
  if (fused.addend) epilogue.addend = io.in(fused.addend_at());
  if (fused.mask) epilogue.mask = io.in(fused.mask_at());
  return epilogue;
}

}  // namespace

// The libraries' own ReLU would turn NaN into 0, and hide a broken input or weight.
Kernel with_epilogue(Kernel product, const Instruction& instruction, Launcher& gpu) {
  if (instruction.inputs.size() == 2 && !instruction.fused.relu) return product;
  const Value& result = instruction.outputs[0];
  product.run = [&gpu, multiply = std::move(product.run), fused = instruction.fused,
                 items = ChannelItems(result.elements(), result.shape[-1])](const Operands& io) {
    multiply(io);
    gpu.launch(items.count,
               Finish{items, epilogue_of(fused, items.channels.size(), io), io.out(), io.out()});
  };
  return product;
}

}  // namespace candor::detail::cuda
