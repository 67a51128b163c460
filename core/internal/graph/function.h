#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include "base/everywhere.h"

// The element-wise functions. A function's row is all that kernels, fusion, autograd, model files
// and ONNX know of it, and one that lacks its row does not compile.

namespace candor::detail {

enum class Function : std::uint8_t {
  copy,  ///< With another dtype for the result, a cast.
  negate,
  abs,
  sign,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  sigmoid,
  gelu,
  gelu_slope,  ///< Its derivative.
  relu,
  relu6,
  floor,
  round,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  mod,
  maximum,
  minimum,
  pow,
  atan2,
  equal,
  not_equal,
  less,
  less_equal,
  relu_grad,   ///< (dy, y) gives dy where y is above 0, and 0 elsewhere.
  relu6_grad,  ///< The same, where y is also below 6.
  where,       ///< Stays last.
};

/// The dtype of a function's result.
enum class Yields : std::uint8_t {
  real,    ///< float64 if an operand is, and otherwise float32.
  number,  ///< What its operands promote to, so integers stay integers.
  truth,
};

struct FunctionFacts {
  const char* name;  ///< In model files.
  Yields yields;
  const char* onnx = nullptr;  ///< The operator that does the same, if there is one.
};

/// A row has `facts`; `of`, the arithmetic of one element, for the host and the device; and, unless
/// the function is flat, `derivative(d, i)`. That gives the gradient of operand i, in ops, from the
/// tensors `d.g`, the result's gradient, `d.x` and `d.y`, the first two operands, and `d.result`.
template <Function function>
struct FunctionRow;

/// Only NaN differs from itself. Unlike std::isnan, this takes integers, and is always inlined.
template <class T>
CANDOR_EVERYWHERE bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// An integer as one whose overflow is defined, and wraps.
template <class T>
CANDOR_EVERYWHERE auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

template <class T>
CANDOR_EVERYWHERE T normal_below(T x) {
  return T{0.5} + T{0.5} * std::erf(x * (std::numbers::sqrt2_v<T> / 2));
}

/// What is left by a division that rounds toward 0. The processor traps on an integer division by
/// 0, and on one of the least integer by -1.
template <class T>
CANDOR_EVERYWHERE T truncated_remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return y == 0 || y == -1 ? 0 : x % y;
  } else {
    return std::fmod(x, y);
  }
}

/// Whether the division that left `rest` was rounded up.
template <class T>
CANDOR_EVERYWHERE bool passes_floor(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

/// For a ReLU that has none: no value is above it, or as large.
inline constexpr float no_cap = std::numeric_limits<float>::quiet_NaN();

inline constexpr double peak_density = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

template <>
struct FunctionRow<Function::copy> {
  static constexpr FunctionFacts facts{"cast", Yields::number};
  CANDOR_EVERYWHERE static auto of(auto x) { return x; }
  static auto derivative(const auto& d, int) { return d.g; }
};

template <>
struct FunctionRow<Function::negate> {
  static constexpr FunctionFacts facts{"negate", Yields::number, "Neg"};
  CANDOR_EVERYWHERE static auto of(auto x) { return -wrapping(x); }
  static auto derivative(const auto& d, int) { return -d.g; }
};

template <>
struct FunctionRow<Function::abs> {
  static constexpr FunctionFacts facts{"abs", Yields::number, "Abs"};
  CANDOR_EVERYWHERE static auto of(auto x) { return x <= 0 ? 0 - wrapping(x) : wrapping(x); }
  static auto derivative(const auto& d, int) { return d.g * sign(d.x); }
};

template <>
struct FunctionRow<Function::sign> {
  static constexpr FunctionFacts facts{"sign", Yields::number, "Sign"};
  CANDOR_EVERYWHERE static auto of(auto x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
};

template <>
struct FunctionRow<Function::sqrt> {
  static constexpr FunctionFacts facts{"sqrt", Yields::real, "Sqrt"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::sqrt(x); }
  static auto derivative(const auto& d, int) { return d.g * 0.5 / d.result; }
};

template <>
struct FunctionRow<Function::exp> {
  static constexpr FunctionFacts facts{"exp", Yields::real, "Exp"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::exp(x); }
  static auto derivative(const auto& d, int) { return d.g * d.result; }
};

template <>
struct FunctionRow<Function::expm1> {
  static constexpr FunctionFacts facts{"expm1", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::expm1(x); }
  static auto derivative(const auto& d, int) { return d.g * (d.result + 1.0); }
};

template <>
struct FunctionRow<Function::log> {
  static constexpr FunctionFacts facts{"log", Yields::real, "Log"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::log(x); }
  static auto derivative(const auto& d, int) { return d.g / d.x; }
};

template <>
struct FunctionRow<Function::log1p> {
  static constexpr FunctionFacts facts{"log1p", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::log1p(x); }
  static auto derivative(const auto& d, int) { return d.g / (d.x + 1.0); }
};

template <>
struct FunctionRow<Function::sin> {
  static constexpr FunctionFacts facts{"sin", Yields::real, "Sin"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::sin(x); }
  static auto derivative(const auto& d, int) { return d.g * cos(d.x); }
};

template <>
struct FunctionRow<Function::cos> {
  static constexpr FunctionFacts facts{"cos", Yields::real, "Cos"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::cos(x); }
  static auto derivative(const auto& d, int) { return -d.g * sin(d.x); }
};

template <>
struct FunctionRow<Function::tan> {
  static constexpr FunctionFacts facts{"tan", Yields::real, "Tan"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::tan(x); }
  static auto derivative(const auto& d, int) { return d.g * (1.0 + d.result * d.result); }
};

template <>
struct FunctionRow<Function::asin> {
  static constexpr FunctionFacts facts{"asin", Yields::real, "Asin"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::asin(x); }
  static auto derivative(const auto& d, int) { return d.g / sqrt((1.0 - d.x) * (1.0 + d.x)); }
};

template <>
struct FunctionRow<Function::acos> {
  static constexpr FunctionFacts facts{"acos", Yields::real, "Acos"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::acos(x); }
  static auto derivative(const auto& d, int) { return -d.g / sqrt((1.0 - d.x) * (1.0 + d.x)); }
};

template <>
struct FunctionRow<Function::atan> {
  static constexpr FunctionFacts facts{"atan", Yields::real, "Atan"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::atan(x); }
  static auto derivative(const auto& d, int) { return d.g / (1.0 + d.x * d.x); }
};

template <>
struct FunctionRow<Function::sinh> {
  static constexpr FunctionFacts facts{"sinh", Yields::real, "Sinh"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::sinh(x); }
  static auto derivative(const auto& d, int) { return d.g * cosh(d.x); }
};

template <>
struct FunctionRow<Function::cosh> {
  static constexpr FunctionFacts facts{"cosh", Yields::real, "Cosh"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::cosh(x); }
  static auto derivative(const auto& d, int) { return d.g * sinh(d.x); }
};

template <>
struct FunctionRow<Function::tanh> {
  static constexpr FunctionFacts facts{"tanh", Yields::real, "Tanh"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::tanh(x); }
  static auto derivative(const auto& d, int) { return d.g * (1.0 - d.result * d.result); }
};

template <>
struct FunctionRow<Function::asinh> {
  static constexpr FunctionFacts facts{"asinh", Yields::real, "Asinh"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::asinh(x); }
  static auto derivative(const auto& d, int) { return d.g / cosh(d.result); }
};

template <>
struct FunctionRow<Function::acosh> {
  static constexpr FunctionFacts facts{"acosh", Yields::real, "Acosh"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::acosh(x); }
  static auto derivative(const auto& d, int) { return d.g / sinh(d.result); }
};

template <>
struct FunctionRow<Function::atanh> {
  static constexpr FunctionFacts facts{"atanh", Yields::real, "Atanh"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::atanh(x); }
  static auto derivative(const auto& d, int) { return d.g / ((1.0 - d.x) * (1.0 + d.x)); }
};

template <>
struct FunctionRow<Function::erf> {
  static constexpr FunctionFacts facts{"erf", Yields::real, "Erf"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::erf(x); }
  static auto derivative(const auto& d, int) {
    return d.g * (2 * std::numbers::inv_sqrtpi) * exp(-(d.x * d.x));
  }
};

template <>
struct FunctionRow<Function::sigmoid> {
  static constexpr FunctionFacts facts{"sigmoid", Yields::real, "Sigmoid"};
  CANDOR_EVERYWHERE static auto of(auto x) { return 1 / (1 + std::exp(-x)); }
  static auto derivative(const auto& d, int) { return d.g * d.result * (1.0 - d.result); }
};

template <>
struct FunctionRow<Function::gelu> {
  static constexpr FunctionFacts facts{"gelu", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x) { return x * normal_below(x); }
  static auto derivative(const auto& d, int) { return d.g * d.map(Function::gelu_slope, d.x); }
};

template <>
struct FunctionRow<Function::gelu_slope> {
  static constexpr FunctionFacts facts{"gelu_slope", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x) {
    return normal_below(x) + x * std::exp(-x * x / 2) * decltype(x)(peak_density);
  }
  static auto derivative(const auto& d, int) {
    return d.g * peak_density * exp(-0.5 * d.x * d.x) * (2.0 - d.x * d.x);
  }
};

/// Unlike max(x, 0), this lets NaN through, so that the step's gate can see it.
template <>
struct FunctionRow<Function::relu> {
  static constexpr FunctionFacts facts{"relu", Yields::real, "Relu"};
  CANDOR_EVERYWHERE static auto of(auto x) { return x < 0 ? 0 : x; }
  static auto derivative(const auto& d, int) { return d.map(Function::relu_grad, d.g, d.result); }
};

template <>
struct FunctionRow<Function::relu6> {
  static constexpr FunctionFacts facts{"relu6", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x) { return x < 0 ? 0 : x > 6 ? 6 : x; }
  static auto derivative(const auto& d, int) { return d.map(Function::relu6_grad, d.g, d.result); }
};

template <>
struct FunctionRow<Function::floor> {
  static constexpr FunctionFacts facts{"floor", Yields::real, "Floor"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::floor(x); }
};

template <>
struct FunctionRow<Function::round> {
  static constexpr FunctionFacts facts{"round", Yields::real, "Round"};
  CANDOR_EVERYWHERE static auto of(auto x) { return std::rint(x); }
};

template <>
struct FunctionRow<Function::add> {
  static constexpr FunctionFacts facts{"add", Yields::number, "Add"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return wrapping(x) + wrapping(y); }
  static auto derivative(const auto& d, int) { return d.g; }
};

template <>
struct FunctionRow<Function::subtract> {
  static constexpr FunctionFacts facts{"subtract", Yields::number, "Sub"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return wrapping(x) - wrapping(y); }
  static auto derivative(const auto& d, int i) { return i == 0 ? d.g : -d.g; }
};

template <>
struct FunctionRow<Function::multiply> {
  static constexpr FunctionFacts facts{"multiply", Yields::number, "Mul"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return wrapping(x) * wrapping(y); }
  static auto derivative(const auto& d, int i) { return d.g * (i == 0 ? d.y : d.x); }
};

template <>
struct FunctionRow<Function::divide> {
  static constexpr FunctionFacts facts{"divide", Yields::real, "Div"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return x / y; }
  static auto derivative(const auto& d, int i) {
    return i == 0 ? d.g / d.y : -d.g * d.result / d.y;
  }
};

template <>
struct FunctionRow<Function::floor_divide> {
  static constexpr FunctionFacts facts{"floor_divide", Yields::number};
  template <class T>
  CANDOR_EVERYWHERE static T of(T x, T y) {
    const T below = passes_floor(truncated_remainder(x, y), y) ? 1 : 0;
    if constexpr (std::is_integral_v<T>) {
      return y == 0 ? 0 : y == -1 ? static_cast<T>(0 - wrapping(x)) : x / y - below;
    } else {
      return y == 0 ? x / y : std::rint((x - truncated_remainder(x, y)) / y) - below;
    }
  }
};

template <>
struct FunctionRow<Function::mod> {
  static constexpr FunctionFacts facts{"mod", Yields::number};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) {
    const auto rest = truncated_remainder(x, y);
    return passes_floor(rest, y) ? rest + y : rest;
  }
  static auto derivative(const auto& d, int i) {
    return i == 0 ? d.g : -d.g * d.map(Function::floor_divide, d.x, d.y);
  }
};

template <>
struct FunctionRow<Function::maximum> {
  static constexpr FunctionFacts facts{"maximum", Yields::number, "Max"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return x < y || is_nan(y) ? y : x; }
  static auto derivative(const auto& d, int i) { return d.routed(d.x >= d.y, i == 0); }
};

template <>
struct FunctionRow<Function::minimum> {
  static constexpr FunctionFacts facts{"minimum", Yields::number, "Min"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return y < x || is_nan(y) ? y : x; }
  static auto derivative(const auto& d, int i) { return d.routed(d.x <= d.y, i == 0); }
};

/// The two guards keep 0^0 and 0^y from making NaN of the gradients.
template <>
struct FunctionRow<Function::pow> {
  static constexpr FunctionFacts facts{"pow", Yields::real, "Pow"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return std::pow(x, y); }
  static auto derivative(const auto& d, int i) {
    return i == 0 ? d.g * d.y * pow(d.x, where(logical_and(d.x == 0, d.y == 0), 1.0, d.y - 1.0))
                  : d.g * d.result * log(where(d.x > 0, d.x, 1.0));
  }
};

template <>
struct FunctionRow<Function::atan2> {
  static constexpr FunctionFacts facts{"atan2", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return std::atan2(x, y); }
  static auto derivative(const auto& d, int i) {
    const auto squared_radius = d.x * d.x + d.y * d.y;
    return d.g * (i == 0 ? d.y : -d.x) / where(squared_radius == 0, 1.0, squared_radius);
  }
};

template <>
struct FunctionRow<Function::equal> {
  static constexpr FunctionFacts facts{"equal", Yields::truth, "Equal"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return x == y; }
};

template <>
struct FunctionRow<Function::not_equal> {
  static constexpr FunctionFacts facts{"not_equal", Yields::truth};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return x != y; }
};

template <>
struct FunctionRow<Function::less> {
  static constexpr FunctionFacts facts{"less", Yields::truth, "Less"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return x < y; }
};

template <>
struct FunctionRow<Function::less_equal> {
  static constexpr FunctionFacts facts{"less_equal", Yields::truth, "LessOrEqual"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return x <= y; }
};

template <>
struct FunctionRow<Function::relu_grad> {
  static constexpr FunctionFacts facts{"relu_grad", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return y > 0 ? x : 0; }
  static auto derivative(const auto& d, int i) {
    return i == 0 ? d.map(Function::relu_grad, d.g, d.y) : d.none();
  }
};

template <>
struct FunctionRow<Function::relu6_grad> {
  static constexpr FunctionFacts facts{"relu6_grad", Yields::real};
  CANDOR_EVERYWHERE static auto of(auto x, auto y) { return y > 0 && y < 6 ? x : 0; }
  static auto derivative(const auto& d, int i) {
    return i == 0 ? d.map(Function::relu6_grad, d.g, d.y) : d.none();
  }
};

template <>
struct FunctionRow<Function::where> {
  static constexpr FunctionFacts facts{"where", Yields::number, "Where"};
  CANDOR_EVERYWHERE static auto of(auto x, auto y, auto z) { return x != 0 ? y : z; }
  static auto derivative(const auto& d, int i) { return d.routed(d.x, i == 1); }
};

inline constexpr std::size_t function_count = static_cast<std::size_t>(Function::where) + 1;

// NOLINTBEGIN(modernize-avoid-c-style-cast): the casts are the compiler's own.
template <Function function>
inline constexpr int arity_of = requires { FunctionRow<function>::of(0.0F); }         ? 1
                                : requires { FunctionRow<function>::of(0.0F, 0.0F); } ? 2
                                                                                      : 3;

/// Whether a function is ever computed in T.
template <Function function, class T>
inline constexpr bool computes_in =
    !std::is_integral_v<T> || FunctionRow<function>::facts.yields != Yields::real;
// NOLINTEND(modernize-avoid-c-style-cast)

/// One element of `function`, from as many of the operands as it takes.
template <Function function, class T>
CANDOR_EVERYWHERE T apply_function(T x, [[maybe_unused]] T y = 0, [[maybe_unused]] T z = 0) {
  if constexpr (arity_of<function> == 1) {
    return static_cast<T>(FunctionRow<function>::of(x));
  } else if constexpr (arity_of<function> == 2) {
    return static_cast<T>(FunctionRow<function>::of(x, y));
  } else {
    return static_cast<T>(FunctionRow<function>::of(x, y, z));
  }
}

/// An array with `entry.operator()<function>()` for each function, in order. Give a lambda a
/// default capture: nvcc warns of its conversion to a function pointer.
template <class Entry>
constexpr auto function_table(Entry entry) {
  return [&]<std::size_t... index>(std::index_sequence<index...>) {
    return std::array { entry.template operator()<static_cast<Function>(index)>()... };
  }(std::make_index_sequence<function_count>());
}

inline const FunctionFacts& facts_of(Function function) {
  static constexpr auto all = function_table([&]<Function f>() { return FunctionRow<f>::facts; });
  return all[static_cast<std::size_t>(function)];
}

/// The number of operands.
inline int arity(Function function) {
  static constexpr auto all = function_table([&]<Function f>() { return arity_of<f>; });
  return all[static_cast<std::size_t>(function)];
}

}  // namespace candor::detail
