#include "plan/plan.h"

#include <algorithm>

#include "plan/profile.h"
#include "replica/peers.h"

namespace candor::detail {

Plan::Plan(Program program, const Backend& backend, int threads)
    : program_(std::move(program)),
      backend_(backend),
      threads_(backend.useful_threads(program_, threads)),
      addresses_(program_.storages) {
  backend_.activate(threads_, [&] {
    for (const Instruction& instruction : program_.instructions) {
      try {
        kernels_.push_back(backend_.make_kernel(instruction));
      } catch (Fault& fault) {
        throw LocatedFault{std::move(fault.diagnostic), instruction.source};
      }
    }
  });
  const std::vector<Instruction>& code = program_.instructions;
  first_update_ = std::ranges::find(code, Op::update, &Instruction::op) - code.begin();
  layout_ = lay_out_arena(program_, kernels_);
  for (const Instruction& instruction : program_.instructions) {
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

std::vector<BufferPtr> Plan::run(std::span<const BufferPtr* const> inputs,
                                 std::span<const char> overwritable, std::byte* arena,
                                 Peers* peers) {
  for (std::size_t storage = 0; storage < addresses_.size(); ++storage) {
    const std::size_t offset = layout_.offsets[storage];
    if (offset != ArenaLayout::outside) addresses_[storage] = arena + offset;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    addresses_[program_.inputs[i]] = (*inputs[i])->data();
  }
  std::vector<BufferPtr> results;
  results.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    if (output.same_as_input != none) {
      results.push_back(*inputs[output.same_as_input]);
    } else if (output.same_as_output != none) {
      results.push_back(results[output.same_as_output]);
    } else if (output.old_value != none && overwritable[output.update_state] != 0) {
      results.push_back(*inputs[output.old_value]);
    } else {
      results.push_back(std::make_shared<Buffer>(output.bytes));
    }
    addresses_[output.storage] = results.back()->data();
  }
  std::ranges::transform(operand_storages_, operands_.begin(),
                         [&](int storage) { return addresses_[storage]; });
  if (!kernels_.empty()) backend_.activate(threads_, [&] { launch(arena, peers); });
  if (peers != nullptr && first_update_ == kernels_.size()) peers->vote();
  return results;
}

void Plan::launch(std::byte* arena, Peers* peers) {
  void* const* next = operands_.data();
  moments_.clear();
  if (profiling()) moments_.push_back(Moment::clock::now());
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const Instruction& instruction = program_.instructions[i];
    const Operands operands{next, next + instruction.inputs.size(), arena + layout_.scratch[i],
                            peers};
    next = operands.outputs + instruction.outputs.size();
    if (peers != nullptr) peers->poll();
    if (peers != nullptr && i == first_update_) peers->vote();
    try {
      kernels_[i].run(operands);
    } catch (Fault& fault) {
      throw LocatedFault{std::move(fault.diagnostic), instruction.source};
    }
    if (!moments_.empty()) moments_.push_back(Moment::clock::now());
  }
}

}  // namespace candor::detail
