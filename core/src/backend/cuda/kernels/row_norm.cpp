#include "backend/cuda/kernels/folding.h"

namespace candor::detail::cuda {
namespace {

RowNorm row_norm_of(const Instruction& instruction) {
  const auto& settings = instruction.get<RowNormSettings>();
  return {instruction.inputs[0].shape[-1], static_cast<float>(settings.epsilon),
          settings.kind == RowNormSettings::Kind::layer, nullptr};
}

}  // namespace

Kernel make_row_norm(const Instruction& instruction, Launcher& gpu) {
  const RowNorm norm = row_norm_of(instruction);
  const auto run = [=, &gpu,
                    rows = instruction.inputs[0].elements() / norm.width](const Operands& io) {
    launch_rows(
        gpu,
        RowNorm{norm.width, norm.epsilon, norm.centres, io.in(0), io.in(1), io.in(2), io.out()},
        rows, norm.width);
  };
  return {run, 0, {0}};
}

Kernel make_row_norm_grad(const Instruction& instruction, Launcher& gpu) {
  const RowNorm norm = row_norm_of(instruction);
  const std::int64_t rows = instruction.inputs[0].elements() / norm.width;
  const auto gradients = [](const Operands& io, const std::byte* moments) {
    return NormedGradients{io.in(0), io.in(2), reinterpret_cast<const RowMoments*>(moments)};
  };
  const std::size_t moments_bytes = rows * sizeof(RowMoments);
  const Kernel sums = make_fold({1, rows, norm.width}, gpu, [=](const Operands& io) {
    return RowNormSums{gradients(io, io.scratch - moments_bytes), io.out(1), io.out(2)};
  });
  const auto run = [=, &gpu](const Operands& io) {
    RowNorm measure = norm;
    measure.x = io.in(0);
    measure.moments = reinterpret_cast<RowMoments*>(io.scratch);
    launch_rows(gpu, measure, rows, norm.width);
    launch_rows(
        gpu,
        RowNormGradient{gradients(io, io.scratch), norm.width, norm.centres, io.in(1), io.out()},
        rows, norm.width);
    sums.run({io.inputs, io.outputs, io.scratch + moments_bytes});
  };
  return {run, moments_bytes + sums.scratch_bytes};
}

}  // namespace candor::detail::cuda
