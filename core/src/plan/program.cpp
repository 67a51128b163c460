#include "plan/program.h"

#include <algorithm>

namespace candor::detail {

namespace {

constexpr std::array op_names{"leaf",
                              "view",
                              "map",
                              "iota",
                              "random",
                              "strided_read",
                              "strided_write",
                              "concat",
                              "gather",
                              "scatter_add",
                              "reduce",
                              "matmul",
                              "softmax",
                              "log_softmax",
                              "cross_entropy",
                              "cross_entropy_grad",
                              "conv",
                              "conv_input_grad",
                              "conv_kernel_grad",
                              "pool",
                              "unpool",
                              "moments",
                              "batch_norm",
                              "batch_norm_sums",
                              "batch_norm_grad",
                              "all_finite",
                              "unit_range",
                              "send",
                              "await",
                              "receive",
                              "update"};
static_assert(op_names.size() == static_cast<std::size_t>(Op::update) + 1);

}  // namespace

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

Formula formula_of(const Instruction& instruction) {
  if (const auto* formula = std::get_if<FormulaPtr>(&instruction.attributes)) return **formula;
  const Function function = instruction.get<Function>();
  const int count = arity(function);
  return {count, {{function, {0, 1 % count, 2 % count}}}, {count}};
}

bool gives_only_zeros(const Instruction& instruction) {
  const auto is_empty = [](const Value& value) { return value.elements() == 0; };
  if (std::ranges::all_of(instruction.outputs, is_empty)) return true;
  switch (instruction.op) {
    case Op::matmul:
    case Op::conv:
    case Op::conv_input_grad:
    case Op::conv_kernel_grad:
    case Op::strided_write:
    case Op::moments:
    case Op::batch_norm_sums: return std::ranges::any_of(instruction.inputs, is_empty);
    default: return false;
  }
}

std::string name_of(const Instruction& instruction) {
  const Fused& fused = instruction.fused;
  std::string name = op_names[static_cast<std::size_t>(instruction.op)];
  for (const auto& [is_fused, part] : {std::pair(fused.upsampled, "+upsample"),
                                       {fused.bias, "+bias"},
                                       {fused.norm.has_value(), "+batch_norm"},
                                       {fused.addend, "+add"},
                                       {fused.relu, "+relu"},
                                       {fused.mask, "+relu_grad"}}) {
    if (is_fused) name += part;
  }
  return name;
}

double multiplications_of(const Instruction& instruction) {
  const auto times = [](const Value& results, const Shape& terms) {
    return static_cast<double>(results.elements()) * static_cast<double>(terms.elements());
  };
  const std::vector<Value>& in = instruction.inputs;
  const Value& out = instruction.outputs.front();
  switch (instruction.op) {
    case Op::matmul: return times(out, {in[0].shape[instruction.get<Transposes>().a ? -2 : -1]});
    case Op::conv: return times(out, in[1].shape.without(3));
    case Op::conv_input_grad: return times(in[0], in[1].shape.without(3));
    case Op::conv_kernel_grad: return times(in[1], out.shape.without(3));
    default: return 0;
  }
}

}  // namespace candor::detail
