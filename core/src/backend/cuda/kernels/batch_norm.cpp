#include "backend/cuda/kernels/folding.h"

namespace candor::detail::cuda {
namespace {

Folding by_channel(const Value& x) { return {1, x.elements() / x.shape[-1], x.shape[-1]}; }

}  // namespace

Kernel make_moments(const Instruction& instruction, Launcher& gpu) {
  const Folding shape = by_channel(instruction.inputs[0]);
  return make_fold(shape, gpu,
                   [=](const Operands& io) { return Moments{io.in(0), io.out(), shape.inner}; });
}

Kernel make_batch_norm(const Instruction& instruction, Launcher& gpu) {
  const Value& x = instruction.inputs[0];
  const float epsilon = instruction.get<NormSettings>().epsilon;
  const Fused& fused = instruction.fused;
  const auto run = [=, &gpu, items = ChannelItems(x.elements(), x.shape[-1])](const Operands& io) {
    const Epilogue norm{.means = io.in(1),
                        .variances = io.in(1) + x.shape[-1],
                        .gamma = io.in(2),
                        .beta = io.in(3),
                        .epsilon = epsilon,
                        .relu = fused.relu,
                        .cap = fused.cap,
                        .addend = fused.addend ? io.in(4) : nullptr};
    gpu.launch(items.count, Finish{items, norm, io.in(0), io.out()});
  };
  Kernel kernel{run, 0, {0}};
  if (fused.addend) kernel.overwritable.push_back(4);
  return kernel;
}

Kernel make_batch_norm_sums(const Instruction& instruction, Launcher& gpu) {
  const Folding shape = by_channel(instruction.inputs[1]);
  const float epsilon = instruction.get<NormSettings>().epsilon;
  Kernel kernel = make_fold(shape, gpu, [=, fused = instruction.fused](const Operands& io) {
    return GradientSums{.dy = io.in(0),
                        .x = io.in(1),
                        .moments = io.in(2),
                        .y = fused.mask ? io.in(3) : nullptr,
                        .addend = fused.addend ? io.in(4) : nullptr,
                        .masked = fused.mask ? io.out(1) : nullptr,
                        .out = io.out(),
                        .channels = shape.inner,
                        .epsilon = epsilon,
                        .cap = fused.cap};
  });
  if (instruction.fused.mask) kernel.overwritable = {0, 3};
  return kernel;
}

Kernel make_batch_norm_grad(const Instruction& instruction, Launcher& gpu) {
  const Folding shape = by_channel(instruction.inputs[1]);
  const float epsilon = instruction.get<NormSettings>().epsilon;
  const auto run = [=, &gpu](const Operands& io) {
    const ChannelItems items(shape.folded * shape.inner, shape.inner);
    gpu.launch(items.count, NormGradient{items, io.in(0), io.in(1), io.in(2), io.in(3), io.in(4),
                                         io.out(), epsilon, 1 / static_cast<float>(shape.folded)});
  };
  return {run, 0, {1, 0}};
}

}  // namespace candor::detail::cuda
