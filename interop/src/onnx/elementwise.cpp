#include <algorithm>
#include <numbers>

#include "onnx/values.h"

namespace candor::detail {
namespace {

const char* onnx_op_for(Function function) {
  static const std::map<Function, const char*> types{
      {Function::negate, "Neg"},      {Function::abs, "Abs"},
      {Function::sign, "Sign"},       {Function::sqrt, "Sqrt"},
      {Function::exp, "Exp"},         {Function::log, "Log"},
      {Function::sin, "Sin"},         {Function::cos, "Cos"},
      {Function::tanh, "Tanh"},       {Function::erf, "Erf"},
      {Function::sigmoid, "Sigmoid"}, {Function::relu, "Relu"},
      {Function::floor, "Floor"},     {Function::round, "Round"},
      {Function::add, "Add"},         {Function::subtract, "Sub"},
      {Function::multiply, "Mul"},    {Function::divide, "Div"},
      {Function::maximum, "Max"},     {Function::minimum, "Min"},
      {Function::pow, "Pow"},         {Function::equal, "Equal"},
      {Function::less, "Less"},       {Function::less_equal, "LessOrEqual"},
      {Function::where, "Where"}};
  return types.contains(function) ? types.at(function) : nullptr;
}

std::string onnx_function(const Node& node, const std::vector<std::string>& x, OnnxGraph& graph) {
  const Function function = std::get<Function>(node.attributes);
  if (const char* type = onnx_op_for(function)) return graph.op(type, x);
  const auto with = [&](const char* type, const std::string& value, double number) {
    return graph.op(type, {value, graph.constant(Tensor(number))});
  };
  switch (function) {
    case Function::expm1: return with("Sub", graph.op("Exp", x), 1);
    case Function::log1p: return graph.op("Log", {with("Add", x[0], 1)});
    case Function::not_equal: return graph.op("Not", {graph.op("Equal", x)});
    case Function::gelu: {
      const std::string gate =
          with("Add", graph.op("Erf", {with("Div", x[0], std::numbers::sqrt2)}), 1);
      return with("Mul", graph.op("Mul", {x[0], gate}), 0.5);
    }
    default: reject_for_onnx(node, "it is part of a gradient");
  }
}

/// ONNX leaves open what a cast makes of a value that is out of range, where Candor clamps it.
std::string onnx_cast(std::string value, DType from, DType to, OnnxGraph& graph) {
  if (to == DType::uint8 && from != DType::boolean) {
    value = graph.op("Clip", {graph.cast(value, DType::float32), graph.constant(Tensor(0.0)),
                              graph.constant(Tensor(255.0))});
  }
  return graph.cast(value, to);
}

}  // namespace

void export_elementwise(const Node& node, OnnxValues& values) {
  const Function function = std::get<Function>(node.attributes);
  const bool planar =
      node.shape.rank() == 4 &&
      std::ranges::any_of(node.inputs, [&](const NodePtr& x) { return values.was_made_planar(x); });
  const auto name_of = [&](const NodePtr& x) {
    return planar ? values.planar(x) : values.plain(x);
  };
  if (function == Function::copy) {
    const NodePtr& x = node.inputs.front();
    return values.set(node, onnx_cast(name_of(x), x->dtype, node.dtype, values.graph), planar);
  }

  // Runtimes have arithmetic for float32 and int32, and want one type for all operands.
  const std::size_t conditions = function == Function::where ? 1 : 0;
  const auto is_real = [](const NodePtr& x) { return x->dtype == DType::float32; };
  const bool real = node.dtype == DType::float32 ||
                    std::ranges::any_of(std::span(node.inputs).subspan(conditions), is_real);
  const DType common = real ? DType::float32 : DType::int32;
  std::vector<std::string> operands;
  for (const NodePtr& x : node.inputs) {
    const DType wanted = operands.size() < conditions ? DType::boolean : common;
    operands.push_back(x->dtype == wanted ? name_of(x) : values.graph.cast(name_of(x), wanted));
  }
  const bool compares = function >= Function::equal && function <= Function::less_equal;
  const std::string result = onnx_function(node, operands, values.graph);
  const bool is_due = (compares ? DType::boolean : common) == node.dtype;
  values.set(node, is_due ? result : values.graph.cast(result, node.dtype), planar);
}

}  // namespace candor::detail
