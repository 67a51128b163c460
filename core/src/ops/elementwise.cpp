#include "candor/ops/elementwise.h"

#include <algorithm>
#include <utility>

#include "analysis/unlike_shapes.h"
#include "base/report.h"
#include "candor/ops/activations.h"
#include "ops/backward.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"

namespace candor {

using namespace detail;

namespace {

/// What a row's derivative works with.
struct Derivative {
  const Tensor& g;
  Tensor x;
  Tensor y;
  Tensor result;

  template <class... Operands>
  static Tensor map(Function function, const Operands&... operands) {
    return detail::map(function, {operands...});
  }
  static Tensor none() { return {}; }
  /// `g` where `condition` is as `wanted`, and 0 elsewhere.
  Tensor routed(const Tensor& condition, bool wanted) const {
    return wanted ? where(condition, g, 0.0F) : where(condition, 0.0F, g);
  }
};

using Differentiate = Tensor (*)(const Derivative&, int operand);

/// Null for a function that is flat.
Differentiate derivative_of(Function function) {
  static constexpr auto all = function_table([]<Function f>() -> Differentiate {
    if constexpr (requires(Derivative d) { FunctionRow<f>::derivative(d, 0); }) {
      return [](const Derivative& d, int i) -> Tensor { return FunctionRow<f>::derivative(d, i); };
    }
    return nullptr;
  });
  return all[static_cast<std::size_t>(function)];
}

void map_vjp(Backward& b) {
  const Derivative d{b.upstream(), b.input(0), b.input_count() > 1 ? b.input(1) : Tensor(),
                     b.output()};
  for (std::size_t i = 0; i < b.input_count(); ++i) {
    if (!b.needs(i)) continue;
    Tensor gradient = derivative_of(b.attributes<Function>())(d, static_cast<int>(i));
    if (gradient.defined()) b.give(i, [&] { return gradient; });
  }
}

std::optional<Call> map_call(const Node& node) {
  const Function function = std::get<Function>(node.attributes);
  if (function == Function::copy) return Call{"cast", {static_cast<std::int64_t>(node.dtype)}};
  return Call{facts_of(function).name};
}

constexpr Primitive smooth{
    .op = Op::map, .vjp = map_vjp, .call = map_call, .mask = elementwise_mask};
constexpr Primitive stepwise{.op = Op::map, .call = map_call, .mask = elementwise_mask};

/// Whether it is made of arange and numbers.
bool holds_positions(const Node& node) {
  const Node* source = &node;
  const auto is_number = [](const NodePtr& input) { return input->shape.rank() == 0; };
  while (source->op() == Op::view || source->op() == Op::map || source->op() == Op::strided_read) {
    const auto operand = std::ranges::find_if_not(source->inputs, is_number);
    if (operand == source->inputs.end() ||
        !std::all_of(operand + 1, source->inputs.end(), is_number)) {
      return false;
    }
    source = operand->get();
  }
  return source->op() == Op::iota;
}

/// Whether all pairs are plainly wanted: of a vector with itself, or of positions, as for a mask.
bool wants_all_pairs(Function function, const Node& column, const Node& vector) {
  const std::scoped_lock lock(graph_mutex());
  if (column.op() == Op::view && !column.inputs.empty() && column.inputs[0].get() == &vector) {
    return true;
  }
  const bool orders = function == Function::less || function == Function::less_equal;
  return orders ? holds_positions(column) || holds_positions(vector)
                : holds_positions(column) && holds_positions(vector);
}

/// Gives (n, 1) with (n) a warning when the user wrote it: the (n, n) result is rarely meant.
void check_column_with_vector(Function function, const Node& a, const Node& b) {
  const auto pairs = [=](const Node& column, const Node& vector) {
    return column.shape.rank() == 2 && vector.shape.rank() == 1 && column.shape[1] == 1 &&
           column.shape[0] == vector.shape[0] && vector.shape[0] > 1 &&
           !wants_all_pairs(function, column, vector);
  };
  if (!pairs(a, b) && !pairs(b, a)) return;
  // With the op as its context, and not the layer, a line that many layers run is told of once.
  warn({.code = "outer-broadcast",
        .message = fmt::format("{} with {} broadcasts to {}, pairing every row with every other",
                               a.shape, b.shape, broadcast_shapes(a.shape, b.shape)),
        .fix = "to pair them row by row, use squeeze(column, 1); to keep all pairs, use "
               "expand_dims(vector, 0)",
        .context = fmt::format("{}()", thread_state.site.op)});
}

Shape common_shape(const Tensor& a, const Tensor& b) {
  if (a.shape() == b.shape() || b.rank() == 0) return a.shape();
  try {
    return broadcast_shapes(a.shape(), b.shape());
  } catch (const Error& error) {
    reject_unlike_shapes(a, b, error.diagnostics().front());
  }
}

/// `promoted` is what the inputs' dtypes come to.
Tensor record_map(Function function, Nodes inputs, const Shape& shape, DType promoted) {
  const Yields yields = facts_of(function).yields;
  const DType dtype = yields == Yields::truth  ? DType::boolean
                      : yields == Yields::real ? real_dtype(promoted)
                                               : promoted;
  return record(derivative_of(function) != nullptr ? smooth : stepwise, std::move(inputs), shape,
                dtype, function);
}

/// A number keeps its digits beside a float64, in `wide`.
const Tensor& beside(const Operand& operand, const Operand& other, Tensor& wide) {
  const std::optional<double> number = operand.number();
  if (!number || other.tensor().dtype() != DType::float64) return operand.tensor();
  wide = Tensor(*number, DType::float64);
  node_of(wide)->attributes = node_of(operand.tensor())->attributes;
  return wide;
}

Tensor unary(const char* name, Function function, const Tensor& x, Location where) {
  const OpScope scope(name, where);
  return record_map(function, nodes_of(x), x.shape(), promote(x.dtype(), x.dtype()));
}

Tensor binary(const char* name, Function function, const Operand& left, const Operand& right) {
  const bool written_by_user = thread_state.site.where.file == nullptr;
  const OpScope scope(name, left.where());
  Tensor wide;
  const Tensor& a = beside(left, right, wide);
  const Tensor& b = beside(right, left, wide);
  const Shape shape = common_shape(a, b);
  if (written_by_user) check_column_with_vector(function, *node_of(a), *node_of(b));
  return record_map(function, nodes_of(a, b), shape, promote(a.dtype(), b.dtype()));
}

const Tensor& require_bool(const Operand& operand) {
  const Tensor& x = operand.tensor();
  if (x.dtype() != DType::boolean) {
    fail({.code = "dtype-mismatch",
          .message = fmt::format("a condition must be bool, but this one is {}", x.dtype()),
          .fix = "make it with a comparison, as in x != 0"});
  }
  return x;
}

}  // namespace

Shape detail::broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -1; axis >= -std::min(a.rank(), b.rank()); --axis) {
    if (a[axis] != 1 && b[axis] != 1 && !sizes_agree(a[axis], b[axis])) {
      fail({.code = "shape-mismatch",
            .message = fmt::format("the shapes {} and {} do not broadcast together", a, b),
            .facts = {fmt::format("they differ on axis {}, counting from the end", axis)},
            .fix = "make the sizes of each axis equal, or 1 on one side"});
    }
    result[axis] = a[axis] == 1 ? b[axis] : b[axis] == 1 ? a[axis] : agreed_size(a[axis], b[axis]);
  }
  return result;
}

Tensor detail::to_float(const Tensor& x) { return cast(x, real_dtype(x.dtype())); }

Tensor detail::map(Function function, const Tensors& operands) {
  const char* name = facts_of(function).name;
  if (std::cmp_not_equal(operands.count(), arity(function))) {
    reject_argument(fmt::format("the number of operands of {}", name),
                    fmt::to_string(arity(function)), static_cast<double>(operands.count()));
  }
  if (function == Function::where) return where(operands[0], operands[1], operands[2]);
  return operands.count() == 1 ? unary(name, function, operands[0], thread_state.site.where)
                               : binary(name, function, operands[0], operands[1]);
}

void Operand::note(double number, bool is_exact) {
  number_ = number;
  if (is_exact) node_of(tensor_)->attributes = ExactNumber{number};
}

// clang-format off
Tensor operator+(const Operand& a, const Operand& b) { return binary("operator+", Function::add, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return binary("operator-", Function::subtract, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return binary("operator*", Function::multiply, a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return binary("operator/", Function::divide, a, b); }
Tensor operator-(const Operand& x) { return unary("operator-", Function::negate, x.tensor(), x.where()); }

Tensor& operator+=(Tensor& a, const Operand& b) { return a = Operand(a, b.where()) + b; }
Tensor& operator-=(Tensor& a, const Operand& b) { return a = Operand(a, b.where()) - b; }
Tensor& operator*=(Tensor& a, const Operand& b) { return a = Operand(a, b.where()) * b; }
Tensor& operator/=(Tensor& a, const Operand& b) { return a = Operand(a, b.where()) / b; }

Tensor operator==(const Operand& a, const Operand& b) { return binary("operator==", Function::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return binary("operator!=", Function::not_equal, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return binary("operator<", Function::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return binary("operator<=", Function::less_equal, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return binary("operator>", Function::less, b, a); }
Tensor operator>=(const Operand& a, const Operand& b) { return binary("operator>=", Function::less_equal, b, a); }

Tensor maximum(const Operand& a, const Operand& b) { return binary("maximum", Function::maximum, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary("minimum", Function::minimum, a, b); }
Tensor pow(const Operand& base, const Operand& exponent) { return binary("pow", Function::pow, base, exponent); }
Tensor floor_divide(const Operand& a, const Operand& b) { return binary("floor_divide", Function::floor_divide, a, b); }
Tensor mod(const Operand& a, const Operand& b) { return binary("mod", Function::mod, a, b); }
Tensor atan2(const Operand& y, const Operand& x) { return binary("atan2", Function::atan2, y, x); }

Tensor abs(const Tensor& x, Location where) { return unary("abs", Function::abs, x, where); }
Tensor sqrt(const Tensor& x, Location where) { return unary("sqrt", Function::sqrt, x, where); }
Tensor exp(const Tensor& x, Location where) { return unary("exp", Function::exp, x, where); }
Tensor expm1(const Tensor& x, Location where) { return unary("expm1", Function::expm1, x, where); }
Tensor log(const Tensor& x, Location where) { return unary("log", Function::log, x, where); }
Tensor log1p(const Tensor& x, Location where) { return unary("log1p", Function::log1p, x, where); }
Tensor sin(const Tensor& x, Location where) { return unary("sin", Function::sin, x, where); }
Tensor cos(const Tensor& x, Location where) { return unary("cos", Function::cos, x, where); }
Tensor tan(const Tensor& x, Location where) { return unary("tan", Function::tan, x, where); }
Tensor asin(const Tensor& x, Location where) { return unary("asin", Function::asin, x, where); }
Tensor acos(const Tensor& x, Location where) { return unary("acos", Function::acos, x, where); }
Tensor atan(const Tensor& x, Location where) { return unary("atan", Function::atan, x, where); }
Tensor sinh(const Tensor& x, Location where) { return unary("sinh", Function::sinh, x, where); }
Tensor cosh(const Tensor& x, Location where) { return unary("cosh", Function::cosh, x, where); }
Tensor asinh(const Tensor& x, Location where) { return unary("asinh", Function::asinh, x, where); }
Tensor acosh(const Tensor& x, Location where) { return unary("acosh", Function::acosh, x, where); }
Tensor atanh(const Tensor& x, Location where) { return unary("atanh", Function::atanh, x, where); }
Tensor tanh(const Tensor& x, Location where) { return unary("tanh", Function::tanh, x, where); }
Tensor erf(const Tensor& x, Location where) { return unary("erf", Function::erf, x, where); }
Tensor gelu(const Tensor& x, Location where) { return unary("gelu", Function::gelu, x, where); }
Tensor relu(const Tensor& x, Location where) { return unary("relu", Function::relu, x, where); }
Tensor detail::relu6(const Tensor& x, Location where) { return with_role(unary("relu6", Function::relu6, x, where), Role::positive_activation); }
Tensor sigmoid(const Tensor& x, Location where) { return unary("sigmoid", Function::sigmoid, x, where); }
Tensor sign(const Tensor& x, Location where) { return unary("sign", Function::sign, x, where); }
Tensor floor(const Tensor& x, Location where) { return unary("floor", Function::floor, x, where); }
Tensor round(const Tensor& x, Location where) { return unary("round", Function::round, x, where); }
// clang-format on

Tensor square(const Tensor& x, Location where) {
  const OpScope scope("square", where);
  return x * x;
}

Tensor rsqrt(const Tensor& x, Location where) {
  const OpScope scope("rsqrt", where);
  return 1.0F / sqrt(x);
}

Tensor ceil(const Tensor& x, Location where) {
  const OpScope scope("ceil", where);
  return -floor(-to_float(x));
}

Tensor isfinite(const Tensor& x, Location where) {
  const OpScope scope("isfinite", where);
  return x * 0 == 0;
}

Tensor isnan(const Tensor& x, Location where) {
  const OpScope scope("isnan", where);
  return map(Function::not_equal, {x, x});
}

Tensor clip(const Operand& x, const Operand& low, const Operand& high) {
  const OpScope scope("clip", x.where());
  return minimum(maximum(x, low), high);
}

Tensor logical_and(const Operand& a, const Operand& b) {
  const OpScope scope("logical_and", a.where());
  return where(require_bool(a), require_bool(b), false);
}

Tensor logical_or(const Operand& a, const Operand& b) {
  const OpScope scope("logical_or", a.where());
  return where(require_bool(a), true, require_bool(b));
}

Tensor logical_not(const Operand& x) {
  const OpScope scope("logical_not", x.where());
  return require_bool(x) == false;
}

Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  const OpScope scope("where", condition.where());
  const Tensor& mask = require_bool(condition);
  Tensor wide;
  const Tensor& x = beside(a, b, wide);
  const Tensor& y = beside(b, a, wide);
  const bool is_kept = x.dtype() == y.dtype() && !is_floating(x.dtype());
  return record(smooth, nodes_of(mask, x, y), broadcast_shapes(mask.shape(), common_shape(x, y)),
                is_kept ? x.dtype() : promote(x.dtype(), y.dtype()), Function::where);
}

Tensor cast(const Tensor& x, DType dtype, Location where) {
  if (x.dtype(where) == dtype) return x;
  const OpScope scope("cast", where);
  if (dtype == DType::boolean) return x != 0;
  return record(is_floating(x.dtype()) ? smooth : stepwise, nodes_of(x), x.shape(), dtype,
                Function::copy);
}

}  // namespace candor
