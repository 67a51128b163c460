#include "plan/program.h"

#include <algorithm>

namespace candor::detail {

Program lower(const Walk& walk) {
  Program program;
  std::vector<Value> values;
  values.reserve(walk.size());
  const auto results_of = [&](int index) {
    const auto* formula = std::get_if<FormulaPtr>(&walk[index]->attributes);
    return formula != nullptr ? static_cast<int>((*formula)->results.size()) : 1;
  };

  for (int i = 0; i < walk.size(); ++i) {
    const Node& node = *walk[i];
    values.push_back({program.storages, node.shape, node.dtype});
    if (is_input(walk, i)) {
      program.inputs.push_back(program.storages++);
    } else if (node.op() == Op::view) {
      values[i].storage = values[walk.inputs(i).front()].storage;
    } else {
      Instruction instruction{node.op(), node.attributes, {}, {}, i};
      for (const int input : walk.inputs(i)) instruction.inputs.push_back(values[input]);
      for (int result = 0; result < results_of(i); ++result) {
        instruction.outputs.push_back({program.storages++, node.shape, node.dtype});
      }
      program.instructions.push_back(std::move(instruction));
    }
  }
  for (const int root : walk.roots()) {
    for (int result = 0; result < results_of(root); ++result) {
      program.outputs.push_back(values[root].storage + result);
    }
  }
  return program;
}

bool computes_in_integers(const Instruction& instruction) {
  if (std::holds_alternative<FormulaPtr>(instruction.attributes)) return false;
  const auto has = [&](DType dtype) {
    return instruction.outputs.front().dtype == dtype ||
           std::ranges::count(instruction.inputs, dtype, &Value::dtype) > 0;
  };
  return !has(DType::float32) && (has(DType::int32) || has(DType::uint8));
}

}  // namespace candor::detail
