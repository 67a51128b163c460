#include "plan/program.h"

#include <algorithm>

namespace candor::detail {

namespace {

constexpr std::array op_names{"leaf",
                              "view",
                              "part",
                              "plain",
                              "map",
                              "iota",
                              "random",
                              "strided_read",
                              "strided_write",
                              "concat",
                              "split",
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
                              "recurrence",
                              "recurrence_grad",
                              "row_norm",
                              "row_norm_grad",
                              "attention",
                              "attention_grad",
                              "all_finite",
                              "unit_range",
                              "send",
                              "await",
                              "receive",
                              "update"};
static_assert(op_names.size() == static_cast<std::size_t>(Op::update) + 1);

/// An update's results are its states, which are alike.
std::vector<Tuple::Result> results_of(const Node& node) {
  if (const auto* tuple = node.carried<Tuple>()) return tuple->results;
  const auto* formula = std::get_if<FormulaPtr>(&node.attributes);
  return {formula != nullptr ? (*formula)->results.size() : 1, {node.shape, node.dtype}};
}

/// Bools alone are computed in float32, in which they can join a chain.
DType working_dtype(const Instruction& instruction) {
  DType dtype = instruction.outputs.front().dtype;
  for (const Value& input : instruction.inputs) {
    if (input.dtype != DType::boolean) dtype = promote(dtype, input.dtype);
  }
  return dtype == DType::boolean ? DType::float32 : promote(dtype, dtype);
}

}  // namespace

Program lower(const Walk& walk) {
  Program program;
  std::vector<Value> values;
  values.reserve(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    const Node& node = *walk[i];
    values.push_back({program.storages, node.shape, node.dtype});
    if (is_input(walk, i)) {
      program.inputs.push_back(program.storages++);
    } else if (node.op() == Op::view || node.op() == Op::part) {
      const int result = node.op() == Op::part ? std::get<Axis>(node.attributes).index : 0;
      values[i].storage = values[walk.inputs(i).front()].storage + result;
    } else {
      Instruction instruction{node.op(), node.attributes, {}, {}, i};
      for (const int input : walk.inputs(i)) instruction.inputs.push_back(values[input]);
      for (const auto& [shape, dtype] : results_of(node)) {
        instruction.outputs.push_back({program.storages++, shape, dtype});
      }
      instruction.primitive = node.primitive;
      instruction.computes_in = working_dtype(instruction);
      program.instructions.push_back(std::move(instruction));
    }
  }
  for (const int root : walk.roots()) {
    const int count = static_cast<int>(results_of(*walk[root]).size());
    for (int result = 0; result < count; ++result) {
      program.outputs.push_back(values[root].storage + result);
    }
  }
  return program;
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
  constexpr std::array sums{Op::matmul,           Op::conv,    Op::conv_input_grad,
                            Op::conv_kernel_grad, Op::moments, Op::batch_norm_sums};
  const bool writes_to_zeros =
      instruction.op == Op::strided_write && instruction.inputs.size() == 1;
  return (writes_to_zeros || std::ranges::count(sums, instruction.op) > 0) &&
         std::ranges::any_of(instruction.inputs, is_empty);
}

std::string name_of(const Instruction& instruction) {
  const Fused& fused = instruction.fused;
  std::string name = instruction.op == Op::plain
                         ? instruction.primitive->name
                         : op_names[static_cast<std::size_t>(instruction.op)];
  for (const auto& [is_fused, part] :
       {std::pair(fused.upsampled, "+upsample"),
        {fused.bias, "+bias"},
        {fused.norm.has_value(), "+batch_norm"},
        {fused.addend, "+add"},
        {fused.relu, fused.cap > 0 ? "+relu6" : "+relu"},
        {fused.mask, fused.cap > 0 ? "+relu6_grad" : "+relu_grad"}}) {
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
    case Op::conv: return times(out, in[1].shape.without(-1));
    case Op::conv_input_grad: return times(in[0], in[1].shape.without(-1));
    case Op::conv_kernel_grad: return times(in[1], out.shape.without(-1));
    case Op::attention:
    case Op::attention_grad: {
      const double scores = times(in[0], {in[1].shape[1]}) / static_cast<double>(in[0].shape[3]);
      const double terms = scores * static_cast<double>(in[0].shape[3] + in[2].shape[3]);
      return instruction.op == Op::attention ? terms : 2 * terms;
    }
    default: return 0;
  }
}

}  // namespace candor::detail
