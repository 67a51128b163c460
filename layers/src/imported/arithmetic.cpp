// Operators on each element, which leave the layout as it is, and products.

#include <algorithm>
#include <array>
#include <cmath>

#include "candor/ops/einsum.h"
#include "imported/node_call.h"
#include "ops/internal.h"

namespace candor::detail::imported {
namespace {

/// The inputs in one layout, which is channels-last if any of the highest rank has that.
struct Aligned {
  explicit Aligned(const NodeCall& call) {
    int rank = call.value(0).tensor.rank();
    for (const Value& x : call.inputs()) {
      if (x.tensor.defined()) rank = std::max(rank, x.tensor.rank());
    }
    for (const Value& x : call.inputs()) {
      if (x.layout == Layout::channels_last && x.tensor.rank() == rank) layout = x.layout;
    }
    for (const Value& x : call.inputs()) {
      tensors.push_back(x.tensor.defined() ? aligned(x, rank) : Tensor());
    }
  }

  Tensor aligned(const Value& x, int rank) const {
    if (x.tensor.rank() == rank) return x.in(layout);
    if (layout == Layout::file || x.tensor.rank() == 0) return x.in(Layout::file);
    return Value(with_leading_axes(x.in(Layout::file), rank)).in(layout);
  }

  Layout layout = Layout::file;
  std::vector<Tensor> tensors;
};

template <Tensor (*function)(const Tensor&, Location)>
Values unary(const NodeCall& call) {
  const Value& x = call.value(0);
  return Value(typed_like(function(x.tensor, Location::current()), x.tensor), x.layout);
}

template <Tensor (*function)(const Tensor&, const NodeCall&)>
Values formula(const NodeCall& call) {
  const Value& x = call.value(0);
  return Value(function(x.tensor, call), x.layout);
}

/// Combines all inputs from left to right.
template <Tensor (*function)(const Operand&, const Operand&), bool keeps_dtype = true>
Values fold(const NodeCall& call) {
  const Aligned x(call);
  Tensor y = x.tensors[0];
  for (std::size_t i = 1; i < x.tensors.size(); ++i) y = function(y, x.tensors[i]);
  return Value(keeps_dtype ? typed_like(y, x.tensors[0]) : y, x.layout);
}

/// That of integers is rounded toward zero.
Tensor onnx_quotient(const Operand& a, const Operand& b) {
  if (is_floating(a.tensor().dtype())) return a / b;
  return floor_divide(abs(a.tensor()), abs(b.tensor())) * sign(a.tensor()) * sign(b.tensor());
}

Tensor truncated_remainder(const Operand& a, const Operand& b) {
  return mod(abs(a.tensor()), abs(b.tensor())) * sign(a.tensor());
}

Tensor onnx_power(const Operand& a, const Operand& b) {
  const Tensor& base = a.tensor();
  if (is_floating(base.dtype())) return pow(a, cast(b.tensor(), base.dtype()));
  return pow(cast(base, DType::float64), b);
}

Values run_pow(const NodeCall& call) {
  const Value& x = call.value(0);
  const Value& exponent = call.value(1);
  if (exponent.is_known && exponent.tensor.rank() == 0 && call.scalar(1) == 2) {
    return Value(typed_like(square(x.tensor), x.tensor), x.layout);
  }
  return fold<onnx_power>(call);
}

Values run_mean(const NodeCall& call) {
  const Value total = fold<operator+ >(call)[0];
  return Value(total.tensor / call.inputs().size(), total.layout);
}

Values run_where(const NodeCall& call) {
  call.require(call.has(1) && call.has(2), "three inputs");
  const Aligned x(call);
  return Value(typed_like(where(x.tensors[0], x.tensors[1], x.tensors[2]), x.tensors[1]), x.layout);
}

Values run_clip(const NodeCall& call) {
  const Aligned x(call);
  Tensor y = x.tensors[0];
  const auto is_bound = [&](std::size_t input, double bound) {
    return call.has(input) && call.value(input).is_known && call.value(input).tensor.rank() == 0 &&
           call.scalar(input) == bound;
  };
  if (y.dtype() == DType::float32 && is_bound(1, 0) && is_bound(2, 6)) {
    return Value(relu6(y), x.layout);
  }
  if (call.has(1)) y = maximum(y, x.tensors[1]);
  if (call.has(2)) y = minimum(y, x.tensors[2]);
  return Value(typed_like(y, x.tensors[0]), x.layout);
}

Tensor parametric_relu(const Operand& x, const Operand& slope) {
  return where(x > 0, x, x * slope);
}

Values run_prelu(const NodeCall& call) {
  if (!call.flag("per_channel") || call[1].rank() != 1) return fold<parametric_relu>(call);
  const Value& x = call.value(0);
  const int axes = x.tensor.rank() > 1 ? x.tensor.rank() - x.place_of(1) : 1;
  return Value(parametric_relu(x.tensor, with_trailing_axes(call[1], axes)), x.layout);
}

Tensor hard_step(const Tensor& x, double slope, double offset) {
  return clip(x * slope + offset, 0, 1);
}

Tensor onnx_cast_like(const Tensor& x, const NodeCall& call) {
  return cast(x, call.value(1).tensor.dtype());
}

Tensor onnx_elu(const Tensor& x, const NodeCall& call) { return elu(x, call.real("alpha", 1)); }

Tensor onnx_hard_sigmoid(const Tensor& x, const NodeCall& call) {
  return hard_step(x, call.real("alpha", 0.2), call.real("beta", 0.5));
}

Tensor onnx_hard_swish(const Tensor& x, const NodeCall& /*call*/) {
  return x * hard_step(x, 1.0 / 6, 0.5);
}

Tensor onnx_is_nan(const Tensor& x, const NodeCall& /*call*/) { return isnan(x); }

Tensor onnx_leaky_relu(const Tensor& x, const NodeCall& call) {
  return parametric_relu(x, call.real("alpha", 0.01));
}

Tensor onnx_mish(const Tensor& x, const NodeCall& /*call*/) { return x * tanh(softplus(x)); }

Tensor onnx_neg(const Tensor& x, const NodeCall& /*call*/) { return -x; }

Tensor onnx_not(const Tensor& x, const NodeCall& /*call*/) { return logical_not(x); }

Tensor onnx_reciprocal(const Tensor& x, const NodeCall& /*call*/) { return 1 / x; }

Tensor onnx_softsign(const Tensor& x, const NodeCall& /*call*/) { return x / (abs(x) + 1); }

Tensor onnx_swish(const Tensor& x, const NodeCall& call) {
  return x * sigmoid(x * call.real("alpha", 1));
}

Tensor onnx_thresholded_relu(const Tensor& x, const NodeCall& call) {
  return where(x > call.real("alpha", 1), x, 0);
}

Tensor onnx_selu(const Tensor& x, const NodeCall& call) {
  return elu(x, call.real("alpha", 1.6732632423543772)) * call.real("gamma", 1.0507009873554805);
}

Tensor onnx_celu(const Tensor& x, const NodeCall& call) {
  const double alpha = call.real("alpha", 1);
  return elu(x / alpha) * alpha;
}

Tensor onnx_gelu(const Tensor& x, const NodeCall& call) {
  return call.text("approximate", "none") == "tanh" ? gelu_tanh(x) : gelu(x);
}

Tensor onnx_shrink(const Tensor& x, const NodeCall& call) {
  return typed_like(where(abs(x) > call.real("lambd", 0.5), x - sign(x) * call.real("bias", 0), 0),
                    x);
}

Tensor onnx_is_inf(const Tensor& x, const NodeCall& call) {
  return logical_or(logical_and(x == HUGE_VAL, call.flag("detect_positive", true)),
                    logical_and(x == -HUGE_VAL, call.flag("detect_negative", true)));
}

Tensor onnx_cast(const Tensor& x, const NodeCall& call) {
  const std::optional<DType> dtype = dtype_for(call.integer("to", 0));
  if (!dtype) call.refuse(fmt::format("to the type numbered {}", call.integer("to", 0)));
  return converted(x, *dtype);
}

/// It follows the mode of the model's call, and not the one in which the model was exported.
Values run_dropout(const NodeCall& call) {
  if (call.has(2) && !call.value(2).is_known) call.refuse("whose mode is an input");
  const Value& x = call.value(0);
  if (!call.settings().ctx.training()) {
    return {x, Value(ones(x.tensor.shape(), DType::boolean), x.layout)};
  }
  const double rate = call.has(1) ? call.scalar(1) : call.real("ratio", 0.5);
  if (!call.wants(1)) return Value(dropout(x.tensor, rate), x.layout);
  const Tensor kept = dropout(ones(x.tensor.shape()), rate);
  return {Value(x.tensor * kept, x.layout), Value(kept != 0, x.layout)};
}

/// float64 holds the products of integers.
Tensor as_real(const Tensor& x) { return is_floating(x.dtype()) ? x : cast(x, DType::float64); }

Values run_matmul(const NodeCall& call) {
  const Tensor a = call[0];
  return typed_like(matmul(as_real(a), call[1]), a);
}

Values run_gemm(const NodeCall& call) {
  if (call[0].rank() != 2 || call[1].rank() != 2) call.refuse("on other than matrices");
  const auto side = [&](std::size_t input, const char* flag) {
    return call.flag(flag) ? transpose(call[input]) : call[input];
  };
  const auto scaled = [&](const Tensor& x, const char* factor) {
    return call.real(factor, 1) == 1 ? x : x * call.real(factor, 1);
  };
  const Tensor y = scaled(matmul(as_real(side(0, "transA")), side(1, "transB")), "alpha");
  return typed_like(call.has(2) ? y + scaled(call[2], "beta") : y, call.value(0).tensor);
}

Values run_einsum(const NodeCall& call) {
  Tensors operands;
  for (std::size_t i = 0; i < call.inputs().size(); ++i) operands.push_back(as_real(call[i]));
  return typed_like(einsum(call.text("equation", ""), operands), call.value(0).tensor);
}

constexpr auto arithmetic_table = std::to_array<Operator>({
    {"Abs", unary<abs>},
    {"Acos", unary<acos>},
    {"Acosh", unary<acosh>},
    {"Add", fold<operator+ >},
    {"And", fold<logical_and>},
    {"Asin", unary<asin>},
    {"Asinh", unary<asinh>},
    {"Atan", unary<atan>},
    {"Atanh", unary<atanh>},
    {"Cast", formula<onnx_cast>, "to saturate round_mode"},
    {"CastLike", formula<onnx_cast_like>, "saturate round_mode"},
    {"Ceil", unary<ceil>},
    {"Celu", formula<onnx_celu>, "alpha"},
    {"Clip", run_clip},
    {"Cos", unary<cos>},
    {"Cosh", unary<cosh>},
    {"Div", fold<onnx_quotient>},
    {"Dropout", run_dropout, "ratio seed", 2},
    {"Einsum", run_einsum, "equation"},
    {"Elu", formula<onnx_elu>, "alpha"},
    {"Equal", fold<operator==, false>},
    {"Erf", unary<erf>},
    {"Exp", unary<exp>},
    {"Expm1", unary<expm1>},
    {"Floor", unary<floor>},
    {"Gelu", formula<onnx_gelu>, "approximate"},
    {"Gemm", run_gemm, "alpha beta transA transB"},
    {"Greater", fold<(operator>), false>},
    {"GreaterOrEqual", fold<(operator>=), false>},
    {"HardSigmoid", formula<onnx_hard_sigmoid>, "alpha beta"},
    {"HardSwish", formula<onnx_hard_swish>},
    {"Identity", [](const NodeCall& c) -> Values { return c.value(0); }},
    {"IsInf", formula<onnx_is_inf>, "detect_negative detect_positive"},
    {"IsNaN", formula<onnx_is_nan>},
    {"LeakyRelu", formula<onnx_leaky_relu>, "alpha"},
    {"Less", fold<(operator<), false>},
    {"LessOrEqual", fold<(operator<=), false>},
    {"Log", unary<log>},
    {"Log1p", unary<log1p>},
    {"MatMul", run_matmul},
    {"Max", fold<maximum>},
    {"Mean", run_mean},
    {"Min", fold<minimum>},
    {"Mish", formula<onnx_mish>},
    {"Mod",
     [](const NodeCall& c) { return c.flag("fmod") ? fold<truncated_remainder>(c) : fold<mod>(c); },
     "fmod"},
    {"Mul", fold<operator*>},
    {"Neg", formula<onnx_neg>},
    {"Not", formula<onnx_not>},
    {"Or", fold<logical_or>},
    {"PRelu", run_prelu, "per_channel"},
    {"Pow", run_pow},
    {"Reciprocal", formula<onnx_reciprocal>},
    {"Relu", unary<relu>},
    {"Round", unary<round>},
    {"Selu", formula<onnx_selu>, "alpha gamma"},
    {"Shrink", formula<onnx_shrink>, "bias lambd"},
    {"Sigmoid", unary<sigmoid>},
    {"Sign", unary<sign>},
    {"Sin", unary<sin>},
    {"Sinh", unary<sinh>},
    {"Softplus", unary<softplus>},
    {"Softsign", formula<onnx_softsign>},
    {"Sqrt", unary<sqrt>},
    {"Sub", fold<operator- >},
    {"Sum", fold<operator+ >},
    {"Swish", formula<onnx_swish>, "alpha"},
    {"Tan", unary<tan>},
    {"Tanh", unary<tanh>},
    {"ThresholdedRelu", formula<onnx_thresholded_relu>, "alpha"},
    {"Where", run_where},
    {"Xor", fold<operator!=, false>},
});

}  // namespace

std::span<const Operator> arithmetic_operators() { return arithmetic_table; }

}  // namespace candor::detail::imported
