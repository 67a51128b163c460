#include <algorithm>

#include "plan/passes.h"

namespace candor::detail {
namespace {

bool is_map(const Instruction& instruction, Function function) {
  return instruction.op == Op::map && instruction.get<Function>() == function;
}

/// Whether every input is float32 and has the output's shape.
bool is_unbroadcast(const Instruction& instruction) {
  return std::ranges::all_of(instruction.inputs, [&](const Value& input) {
    return input.dtype == DType::float32 && input.shape == instruction.outputs.front().shape;
  });
}

class Fuser {
 public:
  explicit Fuser(Program& program)
      : code_(program.instructions),
        producer_(program.storages, none),
        uses_(program.storages),
        absorbed_(code_.size()) {
    for (std::size_t i = 0; i < code_.size(); ++i) {
      for (const Value& input : code_[i].inputs) ++uses_[input.storage];
      for (const Value& output : code_[i].outputs) producer_[output.storage] = static_cast<int>(i);
    }
    for (const int output : program.outputs) ++uses_[output];
  }

  void run() {
    for (Instruction& instruction : code_) {
      if (is_map(instruction, Function::add)) fuse_add(instruction);
      if (is_map(instruction, Function::relu)) fuse_relu(instruction);
      if (instruction.op == Op::batch_norm_sums) fuse_relu_grad(instruction);
    }
    std::vector<Instruction> kept;
    for (std::size_t i = 0; i < code_.size(); ++i) {
      if (!absorbed_[i]) kept.push_back(std::move(code_[i]));
    }
    code_ = std::move(kept);
  }

 private:
  static constexpr int none = -1;

  /// The instruction that made `value` in this very shape.
  Instruction* producer(const Value& value) {
    if (producer_[value.storage] == none) return nullptr;
    Instruction& made = code_[producer_[value.storage]];
    return made.outputs.front().shape == value.shape ? &made : nullptr;
  }

  /// The producer, if nothing else wants its result and there is real work in it.
  Instruction* sole_producer(const Value& value) {
    Instruction* made = uses_[value.storage] == 1 ? producer(value) : nullptr;
    return made != nullptr && !made->inputs.empty() && made->inputs.front().elements() > 0
               ? made
               : nullptr;
  }

  void absorb(const Instruction& instruction) { absorbed_[&instruction - code_.data()] = true; }

  /// Moves `earlier` to `later`'s place, where it gives `later`'s result.
  void take_over(Instruction& earlier, Instruction& later) {
    absorb(earlier);
    earlier.outputs = later.outputs;
    later = earlier;
  }

  void fuse_add(Instruction& add) {
    for (int side = 0; side < 2; ++side) {
      const Value other = add.inputs[1 - side];
      const Shape& shape = add.inputs[side].shape;
      Instruction* made = sole_producer(add.inputs[side]);
      if (made == nullptr || other.dtype != DType::float32) continue;
      Fused& fused = made->fused;
      if (fused.bias || fused.addend || fused.relu) continue;
      fused.bias =
          (made->op == Op::conv || made->op == Op::matmul) && other.shape == Shape{shape[-1]};
      fused.addend = made->op == Op::batch_norm && other.shape == shape;
      if (!fused.bias && !fused.addend) continue;
      made->inputs.push_back(other);
      take_over(*made, add);
      return;
    }
  }

  void fuse_relu(Instruction& relu) {
    Instruction* made = sole_producer(relu.inputs.front());
    if (made == nullptr) return;
    if (made->op != Op::conv && made->op != Op::matmul && made->op != Op::batch_norm) return;
    made->fused.relu = true;
    take_over(*made, relu);
  }

  /// The sums move up to where their gradient is masked, since a shortcut may use it before them.
  void fuse_relu_grad(Instruction& sums) {
    Instruction* mask = producer(sums.inputs[0]);
    if (mask == nullptr || !is_map(*mask, Function::relu_grad) || !is_unbroadcast(*mask)) return;
    const int place = producer_[sums.inputs[0].storage];
    const auto is_ready = [&](const Value& value) { return producer_[value.storage] < place; };
    if (!is_ready(sums.inputs[1]) || !is_ready(sums.inputs[2])) return;

    sums.fused.relu = true;
    sums.inputs[0] = mask->inputs[0];
    sums.inputs.push_back(mask->inputs[1]);
    sums.outputs.push_back(mask->outputs.front());
    const Instruction* add = sole_producer(mask->inputs[0]);
    if (add != nullptr && is_map(*add, Function::add) && is_unbroadcast(*add)) {
      sums.fused.addend = true;
      sums.inputs[0] = add->inputs[0];
      sums.inputs.push_back(add->inputs[1]);
      absorb(*add);
    }
    absorb(sums);
    producer_[sums.outputs.front().storage] = place;
    *mask = sums;
  }

  std::vector<Instruction>& code_;
  std::vector<int> producer_;
  std::vector<int> uses_;
  std::vector<bool> absorbed_;
};

}  // namespace

void fuse_neighbours(Program& program) { Fuser(program).run(); }

}  // namespace candor::detail
