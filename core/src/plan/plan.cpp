#include "plan/plan.h"

#include <algorithm>

namespace candor::detail {

Plan::Plan(Program program, const std::function<Kernel(const Instruction&)>& make_kernel)
    : program_(std::move(program)), addresses_(program_.storages) {
  for (const Instruction& instruction : program_.instructions) {
    try {
      kernels_.push_back(make_kernel(instruction));
    } catch (Fault& fault) {
      throw LocatedFault{std::move(fault.diagnostic), instruction.source};
    }
  }
  const std::vector<Instruction>& code = program_.instructions;
  first_update_ = std::ranges::find(code, Op::update, &Instruction::op) - code.begin();
  layout_ = lay_out_arena(program_, kernels_);
  for (const Instruction& instruction : program_.instructions) {
    first_operands_.push_back(operand_storages_.size());
    for (const Value& input : instruction.inputs) operand_storages_.push_back(input.storage);
    for (const Value& output : instruction.outputs) operand_storages_.push_back(output.storage);
  }
  operands_.resize(operand_storages_.size());
  plan_outputs();
}

void Plan::plan_outputs() {
  std::vector<Output> by_storage(program_.storages);
  for (int i = 0; i < std::ssize(program_.inputs); ++i) {
    by_storage[program_.inputs[i]].same_as_input = i;
  }
  // Updates run last. A variable can be overwritten if only its own update still wants it.
  std::vector<int> late_readers(program_.storages);
  for (const int storage : program_.outputs) ++late_readers[storage];
  for (const Instruction& instruction : program_.instructions) {
    if (instruction.op != Op::update) continue;
    for (const Value& input : instruction.inputs) ++late_readers[input.storage];
  }
  int states = 0;
  for (const Instruction& instruction : program_.instructions) {
    for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
      Output& output = by_storage[instruction.outputs[i].storage];
      output.bytes = instruction.outputs[i].bytes();
      if (instruction.op != Op::update) continue;
      const int old = instruction.inputs[i].storage;
      output.update_state = states++;
      if (late_readers[old] == 1) output.old_value = by_storage[old].same_as_input;
    }
  }
  for (const int storage : program_.outputs) {
    Output& output = by_storage[storage];
    output.storage = storage;
    outputs_.push_back(output);
    if (output.same_as_output == none) {
      output.same_as_output = static_cast<int>(outputs_.size()) - 1;
    }
  }
}

BufferPtr Plan::reused_by(const Output& output, const PlanRun& run,
                          std::span<const BufferPtr> earlier) {
  if (output.same_as_input != none) return *run.inputs[output.same_as_input];
  if (output.same_as_output != none) return earlier[output.same_as_output];
  const bool in_place = output.old_value != none && run.overwritable[output.update_state] != 0;
  if (!in_place || (*run.inputs[output.old_value])->is_table()) return nullptr;
  return *run.inputs[output.old_value];
}

void Plan::bind(std::byte* arena) {
  arena_ = arena;
  for (std::size_t storage = 0; storage < addresses_.size(); ++storage) {
    const std::size_t offset = layout_.offsets[storage];
    if (offset != ArenaLayout::outside) addresses_[storage] = arena + offset;
  }
  std::ranges::transform(operand_storages_, operands_.begin(),
                         [&](int storage) { return addresses_[storage]; });
}

}  // namespace candor::detail
