#include <algorithm>
#include <numbers>

#include "onnx/ops.h"

namespace candor::detail {
namespace {

/// ONNX gives a float's remainder the sign of the dividend, and leaves an integer's by 0 open.
std::string onnx_floored(Function function, const std::string& x, const std::string& y, DType dtype,
                         OnnxGraph& graph) {
  const std::string zero = graph.constant(Tensor(0, dtype));
  if (!is_floating(dtype)) {
    const std::string is_by_zero = graph.op("Equal", {y, zero});
    const std::string safe = graph.op("Where", {is_by_zero, graph.constant(Tensor(1, dtype)), y});
    std::string rest = graph.op("Mod", {x, safe});
    if (function == Function::mod) return rest;
    return graph.op("Where",
                    {is_by_zero, zero, graph.op("Div", {graph.op("Sub", {x, rest}), safe})});
  }
  std::string rest = graph.op("Mod", {x, y}, {{"fmod", 1}});
  const std::string signs = graph.op("Mul", {rest, graph.op("Sign", {y})});
  rest = graph.op("Where", {graph.op("Less", {signs, zero}), graph.op("Add", {rest, y}), rest});
  if (function == Function::mod) return rest;
  return graph.op("Round", {graph.op("Div", {graph.op("Sub", {x, rest}), y})});
}

/// ONNX lacks expm1 and log1p. With u for exp(x) or 1 + x as it is rounded, Kahan's ratio of u - 1
/// and log(u) brings back the digits of a small x.
std::string onnx_near_zero(Function function, const std::string& x, DType dtype, OnnxGraph& graph) {
  const bool is_exp = function == Function::expm1;
  const std::string one = graph.constant(Tensor(1, dtype));
  const std::string u = is_exp ? graph.op("Exp", {x}) : graph.op("Add", {x, one});
  const std::string less_one = graph.op("Sub", {u, one});
  const std::string logarithm = graph.op("Log", {u});
  const std::string& plain = is_exp ? less_one : logarithm;
  const std::string ratio = graph.op("Div", {plain, is_exp ? logarithm : less_one});
  const std::string exact =
      graph.op("Where", {graph.op("Equal", {u, one}), x, graph.op("Mul", {x, ratio})});
  return graph.op("Where", {graph.op("Less", {graph.op("Abs", {x}), one}), exact, plain});
}

/// The operands are all of `dtype`.
std::string onnx_function(const Node& node, const std::vector<std::string>& x, DType dtype,
                          OnnxGraph& graph) {
  const Function function = std::get<Function>(node.attributes);
  if (const char* type = facts_of(function).onnx) return graph.op(type, x);
  const auto number = [&](double value) { return graph.constant(Tensor(value, dtype)); };
  const auto with = [&](const char* type, const std::string& value, double other) {
    return graph.op(type, {value, number(other)});
  };
  if (function == Function::expm1 || function == Function::log1p) {
    return onnx_near_zero(function, x[0], dtype, graph);
  }
  if (function == Function::not_equal) return graph.op("Not", {graph.op("Equal", x)});
  if (function == Function::relu_grad) {
    return graph.op("Where", {with("Greater", x[1], 0), x[0], number(0)});
  }
  if (function == Function::relu6) {
    return graph.op("Clip", {x[0], number(0), number(6)});
  }
  if (function == Function::relu6_grad) {
    const std::string passes = graph.op("And", {with("Greater", x[1], 0), with("Less", x[1], 6)});
    return graph.op("Where", {passes, x[0], number(0)});
  }
  if (function == Function::mod || function == Function::floor_divide) {
    return onnx_floored(function, x[0], x[1], dtype, graph);
  }
  if (function == Function::gelu) {
    const std::string gate =
        with("Add", graph.op("Erf", {with("Div", x[0], std::numbers::sqrt2)}), 1);
    return with("Mul", graph.op("Mul", {x[0], gate}), 0.5);
  }
  reject_for_onnx(node, std::string("ONNX has no operator for ") + facts_of(function).name);
}

/// ONNX leaves open what a cast makes of a value that is out of range, where Candor clamps it.
std::string onnx_cast(std::string value, DType from, DType to, OnnxGraph& graph) {
  const auto clip = [&](DType dtype, double low, double high) {
    value =
        graph.op("Clip", {from == dtype ? value : graph.cast(value, dtype),
                          graph.constant(Tensor(low, dtype)), graph.constant(Tensor(high, dtype))});
  };
  if (to == DType::uint8 && from != DType::boolean) clip(real_dtype(from), 0, UINT8_MAX);
  if (to == DType::int32 && from == DType::int64) clip(from, INT32_MIN, INT32_MAX);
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

  // Runtimes want one type for all operands, and have no arithmetic for the narrow ones.
  const std::size_t conditions = function == Function::where ? 1 : 0;
  DType common = node.dtype;
  for (const NodePtr& x : std::span(node.inputs).subspan(conditions)) {
    common = promote(common, x->dtype);
  }
  std::vector<std::string> operands;
  for (const NodePtr& x : node.inputs) {
    const DType wanted = operands.size() < conditions ? DType::boolean : common;
    operands.push_back(x->dtype == wanted ? name_of(x) : values.graph.cast(name_of(x), wanted));
  }
  const std::string result = onnx_function(node, operands, common, values.graph);
  const bool is_due = facts_of(function).yields == Yields::truth || common == node.dtype;
  values.set(node, is_due ? result : values.graph.cast(result, node.dtype), planar);
}

}  // namespace candor::detail
