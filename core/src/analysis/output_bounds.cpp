#include "analysis/output_bounds.h"

#include <algorithm>
#include <cmath>

#include "analysis/arithmetic.h"

// Interval arithmetic, on as many nodes as an activation takes to write.

namespace candor::detail {
namespace {

OutputBounds negated(OutputBounds x) { return {-x.high, -x.low}; }

OutputBounds sum_bounds(OutputBounds x, OutputBounds y) { return {x.low + y.low, x.high + y.high}; }

OutputBounds product_bounds(OutputBounds x, OutputBounds y) {
  const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
  const auto [low, high] = std::minmax(
      {times(x.low, y.low), times(x.low, y.high), times(x.high, y.low), times(x.high, y.high)});
  return {low, high};
}

OutputBounds magnitude_bounds(OutputBounds x) {
  return {std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high)};
}

OutputBounds hull(OutputBounds x, OutputBounds y) {
  return {std::min(x.low, y.low), std::max(x.high, y.high)};
}

OutputBounds bounds_within(const Node& node, int& budget);

OutputBounds map_bounds(const Node& node, int& budget) {
  const auto operand = [&](std::size_t i) { return bounds_within(*node.inputs[i], budget); };
  const Function function = std::get<Function>(node.attributes);
  const std::size_t first = function == Function::where ? 1 : 0;
  const OutputBounds x = operand(first);
  const OutputBounds y = node.inputs.size() > 1 ? operand(first + 1) : x;
  switch (function) {
    case Function::copy: return is_floating(node.dtype) ? x : OutputBounds{};
    case Function::negate: return negated(x);
    case Function::abs: return magnitude_bounds(x);
    case Function::sqrt: return {.low = 0};
    case Function::exp: return {std::exp(x.low), std::exp(x.high)};
    case Function::sin:
    case Function::cos:
    case Function::tanh: return {-1, 1};
    case Function::sigmoid: return {0, 1};
    case Function::gelu: return {.low = -0.17};
    case Function::relu: return {std::max(x.low, 0.0), std::max(x.high, 0.0)};
    case Function::relu6: return {std::clamp(x.low, 0.0, 6.0), std::clamp(x.high, 0.0, 6.0)};
    case Function::add: return sum_bounds(x, y);
    case Function::subtract: return sum_bounds(x, negated(y));
    case Function::multiply:
      return node.inputs[0] == node.inputs[1]
                 ? product_bounds(magnitude_bounds(x), magnitude_bounds(x))
                 : product_bounds(x, y);
    case Function::divide:
      return y.low > 0 ? product_bounds(x, {1 / y.high, 1 / y.low}) : OutputBounds{};
    case Function::maximum: return {std::max(x.low, y.low), std::max(x.high, y.high)};
    case Function::minimum: return {std::min(x.low, y.low), std::min(x.high, y.high)};
    case Function::where: return hull(x, y);
    default: return {};
  }
}

OutputBounds bounds_within(const Node& node, int& budget) {
  if (const std::optional<double> number = literal_in(node); number && std::isfinite(*number)) {
    return {*number, *number};
  }
  if (node.inputs.empty() || --budget < 0) return {};
  const auto of_input = [&] { return bounds_within(*node.inputs.front(), budget); };
  switch (node.op()) {
    case Op::view:
    case Op::part:
    case Op::split:
    case Op::strided_read:
    case Op::pool:
    case Op::unpool:
    case Op::gather: return of_input();
    case Op::softmax: return {0, 1};
    case Op::log_softmax: return {.high = 0};
    case Op::reduce: {
      const bool sums = std::get<Reduction>(node.attributes).kind == Reduction::Kind::sum;
      return sums || !is_floating(node.dtype) ? OutputBounds{} : of_input();
    }
    case Op::map: {
      OutputBounds bounds = map_bounds(node, budget);
      if (node.role == Role::positive_activation) bounds.low = std::max(bounds.low, 0.0);
      return bounds;
    }
    default: return {};
  }
}

}  // namespace

OutputBounds output_bounds(const Tensor& x) {
  const std::scoped_lock lock(graph_mutex());
  int budget = 48;
  return bounds_within(*node_of(x), budget);
}

}  // namespace candor::detail
