#include "backend/cuda/kernels/verdicts.h"

#include <cstring>
#include <optional>
#include <set>

#include "backend/cuda/kernels/folding.h"
#include "plan/faults.h"

namespace candor::detail::cuda {
namespace {

/// The size of the axis that an instruction's second input has indices into, if it has.
std::optional<std::int64_t> indexed_size(const Instruction& instruction) {
  const Op op = instruction.op;
  if (op == Op::gather) return instruction.inputs[0].shape[instruction.get<Axis>().index];
  if (op == Op::scatter_add) return instruction.outputs[0].shape[instruction.get<Axis>().index];
  const bool has_labels = (op == Op::cross_entropy || op == Op::cross_entropy_grad) &&
                          instruction.inputs[1].dtype == DType::int32;
  return has_labels ? std::optional(instruction.inputs[0].shape[-1]) : std::nullopt;
}

/// Its kernel sets the verdict itself, if it overflows.
bool sums_integers(const Instruction& instruction) {
  const bool sums = instruction.op == Op::reduce
                        ? instruction.get<Reduction>().kind == Reduction::Kind::sum
                        : instruction.op == Op::plain && name_of(instruction) == "cumsum";
  return sums && !is_floating(instruction.inputs[0].dtype);
}

template <class Total>
Total verdict_in(const std::byte* bytes) {
  Total total;
  std::memcpy(static_cast<void*>(&total), bytes, sizeof total);
  return total;
}

}  // namespace

void add_verdicts(Program& program) {
  std::set<std::pair<int, std::int64_t>> checked;  // A gradient has the indices of its op.
  for (Instruction& instruction : program.instructions) {
    if (gives_only_zeros(instruction)) continue;
    const std::optional<std::int64_t> size = indexed_size(instruction);
    const bool is_new = size && checked.emplace(instruction.inputs[1].storage, *size).second;
    if (!is_new && instruction.op != Op::unit_range && !sums_integers(instruction)) continue;
    const std::int64_t bytes = size ? sizeof(FirstOutside::Total) : sizeof(Bounds::Total);
    instruction.outputs.push_back({program.storages, {bytes}, DType::uint8});
    program.outputs.push_back(program.storages++);
  }
}

bool has_verdict(const Instruction& instruction) {
  return instruction.op != Op::split && instruction.outputs.size() == 2 &&
         instruction.outputs[1].dtype == DType::uint8;
}

Kernel with_verdict(Kernel kernel, const Instruction& instruction, Launcher& gpu) {
  if (sums_integers(instruction)) {
    kernel.run = [&gpu, run = std::move(kernel.run)](const Operands& io) {
      gpu.fill(io.outputs[1], 0, sizeof(Bounds::Total));
      run(io);
    };
    return kernel;
  }
  const std::optional<std::int64_t> size = indexed_size(instruction);
  const Folding all{1, instruction.inputs[size ? 1 : 0].elements(), 1};
  const auto of_indices = [size = size.value_or(0)](const Operands& io) {
    return FirstOutside{io.in<std::int32_t>(1), size, io.out<FirstOutside::Total>(1)};
  };
  const auto of_values = [](const Operands& io) {
    return Bounds{io.in(0), io.out<Bounds::Total>(1)};
  };
  Kernel check = size ? make_fold(all, gpu, of_indices) : make_fold(all, gpu, of_values);
  return {[first = std::move(check.run), second = std::move(kernel.run)](const Operands& io) {
            first(io);
            second(io);
          },
          std::max(check.scratch_bytes, kernel.scratch_bytes)};
}

Judge judge_of(const Instruction& instruction) {
  if (sums_integers(instruction)) {
    return [dtype = instruction.inputs[0].dtype](const std::byte* bytes) {
      return *bytes != std::byte{0} ? std::optional(overflow_fault(dtype)) : std::nullopt;
    };
  }
  if (const std::optional<std::int64_t> size = indexed_size(instruction)) {
    return [size = *size](const std::byte* bytes) -> std::optional<Fault> {
      const auto [position, index] = verdict_in<FirstOutside::Total>(bytes);
      if (position == FirstOutside::Total().position) return std::nullopt;
      return index_fault(static_cast<std::int32_t>(index), position, size);
    };
  }
  return [](const std::byte* bytes) {
    const auto [lowest, highest] = verdict_in<Bounds::Total>(bytes);
    return unit_range_fault(lowest, highest);
  };
}

}  // namespace candor::detail::cuda
