#include "backend/cuda/kernels/folding.h"

// A recurrent layer over a whole sequence: at each step, one product and one kernel for its cells.

namespace candor::detail::cuda {
namespace {

using In = RecurrenceInput;
using Out = RecurrenceResult;
using Grad = RecurrenceGrad;

/// What both directions know of an instruction.
struct Sequences {
  explicit Sequences(const Instruction& instruction)
      : kind(instruction.get<CellKind>()),
        precision(instruction.precision),
        batch(instruction.inputs[In::projected].shape[0]),
        time(instruction.inputs[In::projected].shape[1]),
        units(instruction.inputs[In::kernel].shape[0]),
        width(instruction.inputs[In::kernel].shape[1]),
        state_bytes(instruction.inputs[In::hidden].bytes()),
        carry_bytes(instruction.inputs[In::carry].bytes()),
        has_bias(instruction.inputs[In::bias].shape.rank() > 0),
        has_mask(instruction.inputs[In::mask].shape.rank() > 0),
        has_dropout(instruction.inputs[In::keep].shape.rank() > 0) {}

  CellPlaces places(const Operands& io) const {
    return {kind,
            units,
            time,
            0,
            has_mask ? io.in<std::uint8_t>(In::mask) : nullptr,
            has_dropout ? io.in(In::keep) : nullptr};
  }

  Kernel product(const Shape& a, const Shape& b, Transposes transposes, Launcher& gpu) const {
    const Shape result{a[transposes.a ? 1 : 0], b[transposes.b ? 0 : 1]};
    Instruction instruction{Op::matmul,
                            transposes,
                            {{0, a, DType::float32}, {0, b, DType::float32}},
                            {{0, result, DType::float32}},
                            0};
    instruction.precision = precision;
    return make_kernel(instruction, gpu);
  }

  CellKind kind;
  ProductPrecision precision;
  std::int64_t batch;
  std::int64_t time;
  std::int64_t units;
  std::int64_t width;
  std::size_t state_bytes;
  std::size_t carry_bytes;
  bool has_bias;
  bool has_mask;
  bool has_dropout;
};

void run_on(const Kernel& kernel, std::array<void*, 2> inputs, void* result, std::byte* scratch) {
  kernel.run({inputs.data(), &result, scratch});
}

}  // namespace

Kernel make_recurrence(const Instruction& instruction, Launcher& gpu) {
  const Sequences all(instruction);
  const Kernel recall = all.product({all.batch, all.units}, {all.units, all.width}, {}, gpu);
  ScratchParts scratch;
  const std::size_t kept_at = scratch.add<float>(all.batch * all.units);
  const std::size_t inner_at = scratch.add<float>(all.batch * all.width);
  const std::size_t rest = scratch.add(recall.scratch_bytes);
  const auto run = [=, &gpu](const Operands& io) {
    start_from(io.inputs[In::hidden], io.outputs[Out::hidden], all.state_bytes, gpu);
    start_from(io.inputs[In::carry], io.outputs[Out::carry], all.carry_bytes, gpu);
    auto* inner = ScratchParts::at<float>(io, inner_at);
    CellStep step{all.places(io),
                  io.in(In::projected),
                  all.has_bias ? io.in(In::bias) : nullptr,
                  inner,
                  ScratchParts::at<float>(io, kept_at),
                  io.out(Out::hidden),
                  io.out(Out::carry),
                  io.out(Out::sequence),
                  io.out(Out::memory),
                  io.out(Out::gates)};
    for (step.t = -1; step.t < all.time; ++step.t) {
      if (step.t >= 0) {
        run_on(recall, {step.kept, io.inputs[In::kernel]}, inner, ScratchParts::at(io, rest));
      }
      gpu.launch(all.batch * all.units, step);
    }
  };
  return {run, scratch.bytes(), {In::projected}};
}

Kernel make_recurrence_grad(const Instruction& instruction, Launcher& gpu) {
  const Sequences all(instruction);
  const std::int64_t steps = all.batch * all.time;
  const Kernel pass_back =
      all.product({all.batch, all.width}, {all.units, all.width}, {.b = true}, gpu);
  const Kernel for_kernel = all.product({steps, all.units}, {steps, all.width}, {.a = true}, gpu);
  const Kernel for_bias = make_fold({1, steps, all.width}, gpu, [](const Operands& io) {
    return Sum<float>{io.in(0), io.out(), 1};
  });
  ScratchParts scratch;
  const std::size_t kept_at = scratch.add<float>(steps * all.units);
  const std::size_t d_inner_at =
      scratch.add<float>(all.kind == CellKind::gru ? steps * all.width : 0);
  const std::size_t d_step_at = scratch.add<float>(all.batch * all.width);
  const std::size_t d_kept_at = scratch.add<float>(all.batch * all.units);
  const std::size_t rest_at = scratch.add(
      std::max({pass_back.scratch_bytes, for_kernel.scratch_bytes, for_bias.scratch_bytes}));
  const auto run = [=, &gpu](const Operands& io) {
    const auto gradient = [&](std::size_t input) { return io.out(Grad::gradient(input)); };
    const auto floats = [&](std::size_t at) { return ScratchParts::at<float>(io, at); };
    std::byte* rest = ScratchParts::at(io, rest_at);
    start_from(io.inputs[Grad::upstream(Out::hidden)], gradient(In::hidden), all.state_bytes, gpu);
    start_from(io.inputs[Grad::upstream(Out::carry)], gradient(In::carry), all.carry_bytes, gpu);
    CellStepGradient step{all.places(io),
                          io.in(In::hidden),
                          io.in(In::carry),
                          io.in(Grad::result(Out::sequence)),
                          io.in(Grad::result(Out::memory)),
                          io.in(Grad::result(Out::gates)),
                          io.in(Grad::upstream(Out::sequence)),
                          nullptr,
                          gradient(In::hidden),
                          gradient(In::carry),
                          gradient(In::projected),
                          all.kind == CellKind::gru ? floats(d_inner_at) : gradient(In::projected),
                          floats(d_step_at),
                          floats(kept_at)};
    for (step.t = all.time - 1; step.t >= -1; --step.t) {
      gpu.launch(all.batch * all.units, step);
      if (step.t >= 0) {
        run_on(pass_back, {step.d_step_inner, io.inputs[In::kernel]}, floats(d_kept_at), rest);
      }
      step.d_kept = floats(d_kept_at);
    }
    run_on(for_kernel, {step.kept, step.d_inner}, gradient(In::kernel), rest);
    if (all.has_bias) return run_on(for_bias, {step.d_inner}, gradient(In::bias), rest);
    gpu.fill(gradient(In::bias), 0, sizeof(float));
  };
  return {run, scratch.bytes(), {Grad::result(Out::gates)}};
}

}  // namespace candor::detail::cuda
