#include "candor/layers/activation.h"

#include <charconv>
#include <cmath>
#include <limits>

#include "activation_name.h"
#include "base/open_sizes.h"
#include "base/report.h"
#include "built_in.h"
#include "candor/ops.h"
#include "graph/node.h"
#include "kinds/axes.h"
#include "layer_kind.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"
#include "serialize/config_values.h"

namespace candor {

using namespace detail;

namespace {

struct NamedActivation {
  std::string_view name;
  Tensor (*function)(const Tensor&);
};

Tensor linear_sigmoid(const Tensor& x) { return minimum(relu(x + 3.0F), 6) / 6; }

Tensor linear_silu(const Tensor& x) { return with_role(x * linear_sigmoid(x), Role::activation); }

/// (x + sqrt(x^2 + 4)) / 2, in a form that keeps its digits far below 0.
Tensor square_plus(const Tensor& x) {
  const Tensor is_positive = x > 0.0F;
  const Tensor sum = where(is_positive, x, -x) + sqrt(square(to_float(x)) + 4);
  return with_role(where(is_positive, sum / 2, 2 / sum), Role::positive_activation);
}

Tensor gated_halves(const Tensor& x) {
  if (x.rank() == 0 || (x.shape()[-1] % 2 != 0 && !is_open(x.shape()[-1]))) {
    fail({.code = "input-shape",
          .message = fmt::format(
              "glu gates one half of the last axis by the other, but the input is {}", x.shape()),
          .fix = "give the layer before it twice the units that are to come out"});
  }
  const Tensors halves = split(x, 2, -1);
  return halves[0] * sigmoid(halves[1]);
}

constexpr auto activations = std::to_array<NamedActivation>({
    {"linear", [](const Tensor& x) { return x; }},
    {"relu", [](const Tensor& x) { return relu(x); }},
    {"leaky_relu", [](const Tensor& x) { return leaky_relu(x); }},
    {"elu", [](const Tensor& x) { return elu(x); }},
    {"selu", [](const Tensor& x) { return selu(x); }},
    {"gelu", [](const Tensor& x) { return gelu(x); }},
    {"gelu_tanh", [](const Tensor& x) { return gelu_tanh(x); }},
    {"silu", [](const Tensor& x) { return silu(x); }},
    {"swish", [](const Tensor& x) { return silu(x); }},
    {"softplus", [](const Tensor& x) { return softplus(x); }},
    {"sigmoid", [](const Tensor& x) { return sigmoid(x); }},
    {"tanh", [](const Tensor& x) { return tanh(x); }},
    {"softmax", [](const Tensor& x) { return softmax(x); }},
    {"log_softmax", [](const Tensor& x) { return log_softmax(x); }},
    {"relu6", [](const Tensor& x) { return relu6(x); }},
    {"celu", [](const Tensor& x) { return elu(x); }},  // They differ only at another alpha.
    {"hard_silu", linear_silu},
    {"hard_swish", linear_silu},
    {"mish", [](const Tensor& x) { return with_role(x * tanh(softplus(x)), Role::activation); }},
    {"squareplus", square_plus},
    {"exponential", [](const Tensor& x) { return exp(x); }},
    {"hard_sigmoid", linear_sigmoid},
    {"log_sigmoid", [](const Tensor& x) { return -softplus(-x); }},
    {"hard_tanh", [](const Tensor& x) { return clip(x, -1.0F, 1.0F); }},
    {"softsign", [](const Tensor& x) { return x / (abs(x) + 1); }},
    {"glu", gated_halves},
});

Tensor activate(const ActivationFunction& activation, const Tensor& x) {
  // With real data, the last axis may be 1 only this once.
  if (node_of(x)->symbolic && x.rank() > 1) {
    refuse_softmax_of_one(activation.config(), x.shape()[-1]);
  }
  return activation(x);
}

void activation_fields(Fields& fields, ActivationFunction& activation) {
  fields.add("activation", activation);
}
void relu_fields(Fields& fields, ReLUOptions& options) {
  fields.add("max_value", options.max_value, {.added_later = true});
  fields.add("negative_slope", options.negative_slope, {.added_later = true});
  fields.add("threshold", options.threshold, {.added_later = true});
}
void prelu_fields(Fields& fields, PReLUOptions& options) {
  fields.add("alpha_regularizer", options.alpha_regularizer);
  fields.add("alpha_constraint", options.alpha_constraint, {.omitted_if_empty = true});
  fields.add("shared_axes", options.shared_axes, {.omitted_if_empty = true});
}
void leaky_relu_fields(Fields& fields, double& slope) { fields.add("negative_slope", slope); }
void elu_fields(Fields& fields, double& alpha) { fields.add("alpha", alpha); }
void softmax_fields(Fields& fields, int& axis) { fields.add("axis", axis); }

/// Along a masked axis, padding gets no share.
Tensor softmax_of_real(const Tensor& x, int axis) {
  const Tensor mask = mask_on(x);
  if (!mask.defined() || axis_in(x.shape(), axis) >= mask.rank()) {
    return axis == -1 ? activate("softmax", x) : softmax(x, axis);
  }
  const Tensor scores = fill_padding(to_float(x), mask, std::numeric_limits<float>::lowest());
  return set_mask(fill_padding(softmax(scores, axis), mask), mask);
}

Tensor rectify(const Tensor& x, const ReLUOptions& options) {
  if (options.max_value == 6 && options.threshold == 0 && options.negative_slope == 0) {
    return relu6(x);
  }
  Tensor y = options.threshold == 0 ? relu(x) : where(x <= options.threshold, 0.0F, x);
  if (options.max_value) y = with_role(minimum(y, *options.max_value), Role::positive_activation);
  if (options.negative_slope == 0) return y;
  return with_role(y - options.negative_slope * relu(options.threshold - x), Role::activation);
}

class PReLUModule final : public BuiltIn<Module> {
 public:
  PReLUModule(const PReLUOptions& options, Location where)
      : BuiltIn("PReLU", options.name, where), options_(options) {
    set_config(write_fields(prelu_fields, options));
    set_trainable(options.trainable);
  }

 private:
  Shape slopes_for(const Shape& input) const {
    Shape slopes = input;
    for (const int axis : options_.shared_axes) slopes[example_axis(input, axis)] = 1;
    return slopes.without(0);
  }

  void build(const Shape& input) override {
    const Shape slopes = slopes_for(input);
    if (has_open_size(slopes)) {
      fail({.code = "input-shape",
            .message = fmt::format(
                "the input is {}, and an open axis cannot have a slope for each entry", input),
            .fix = "share the slopes along it, as with {.shared_axes = {1, 2}} for images"});
    }
    alpha_ = add_weight("alpha", slopes,
                        {.initializer = options_.alpha_initializer,
                         .regularizer = options_.alpha_regularizer,
                         .constraint = options_.alpha_constraint});
  }

  Tensor call(const Tensor& x, const Context& /*ctx*/) override {
    if (slopes_for(x.shape()) != alpha_.shape()) {
      fail({.code = "input-shape",
            .message =
                fmt::format("the input is {}, but the layer was built with slopes of shape {}",
                            x.shape(), alpha_.shape()),
            .fix = "list the axes that vary in .shared_axes, or use another layer for this input"});
    }
    return with_role(where(x > 0.0F, x, alpha_ * x), Role::activation);
  }

  PReLUOptions options_;
  Variable alpha_;
};

}  // namespace

ActivationName detail::split_activation(std::string_view name) {
  const std::string_view function = name.substr(0, name.find('('));
  if ((function != "leaky_relu" && function != "elu") || !name.ends_with(')')) return {name};
  double argument = 0;
  const auto [end, error] = std::from_chars(&name[function.size() + 1], &name.back(), argument);
  if (error != std::errc() || end != &name.back() || !std::isfinite(argument)) return {name};
  return {function, argument};
}

ActivationFunction::ActivationFunction(const char* name, Location where) : name_(name) {
  const OpScope scope("Activation", where);
  const ActivationName parts = split_activation(name);
  if (!parts.argument) {
    function_ = find_by_name("activation", name, activations).function;
  } else if (parts.function == "elu") {
    function_ = [alpha = *parts.argument](const Tensor& x) { return elu(x, alpha); };
  } else {
    require_non_negative("negative_slope", *parts.argument);
    function_ = [slope = *parts.argument](const Tensor& x) { return leaky_relu(x, slope); };
  }
}

ActivationFunction::ActivationFunction(Tensor (*op)(const Tensor&, Location))
    : function_([op](const Tensor& x) { return op(x, Location::current()); }) {
  for (const auto& [name, known] :
       std::initializer_list<std::pair<const char*, decltype(op)>>{{"relu", relu},
                                                                   {"selu", selu},
                                                                   {"gelu", gelu},
                                                                   {"gelu_tanh", gelu_tanh},
                                                                   {"silu", silu},
                                                                   {"softplus", softplus},
                                                                   {"sigmoid", sigmoid},
                                                                   {"tanh", tanh}}) {
    if (op == known) name_ = name;
  }
}

ActivationFunction::ActivationFunction(Tensor (*op)(const Tensor&, int, Location))
    : function_([op](const Tensor& x) { return op(x, -1, Location::current()); }) {
  if (op == softmax) name_ = "softmax";
  if (op == log_softmax) name_ = "log_softmax";
}

Config ActivationFunction::config() const {
  if (!function_) return "linear";
  return name_.empty() ? opaque_function() : name_;
}

Tensor ActivationFunction::operator()(const Tensor& x) const {
  if (!is_users_) return function_ ? function_(x) : x;
  const UserCodeScope user_code;
  return function_(x);
}

Activation::Activation(const ActivationFunction& activation, const LayerOptions& options,
                       Location where)
    : Layer(make_stateless(
          "Activation", options.name, where,
          [=](const Tensor& x) { return activate(activation, x); },
          write_fields(activation_fields, activation))) {}

ReLU::ReLU(const ReLUOptions& options, Location where)
    : Layer(make_stateless(
          "ReLU", options.name, where, [=](const Tensor& x) { return rectify(x, options); },
          write_fields(relu_fields, options))) {
  const OpScope scope("ReLU", where);
  require_non_negative("max_value", options.max_value.value_or(0));
  require_non_negative("negative_slope", options.negative_slope);
  require_non_negative("threshold", options.threshold);
}

PReLU::PReLU(const PReLUOptions& options, Location where)
    : Layer(make_module<PReLUModule>("PReLU", where, options)) {}

LeakyReLU::LeakyReLU(double negative_slope, const LayerOptions& options, Location where)
    : Layer(make_stateless(
          "LeakyReLU", options.name, where,
          [=](const Tensor& x) { return leaky_relu(x, negative_slope); },
          write_fields(leaky_relu_fields, negative_slope))) {
  const OpScope scope("LeakyReLU", where);
  require_non_negative("negative_slope", negative_slope);
}

ELU::ELU(double alpha, const LayerOptions& options, Location where)
    : Layer(make_stateless(
          "ELU", options.name, where, [=](const Tensor& x) { return elu(x, alpha); },
          write_fields(elu_fields, alpha))) {}

Softmax::Softmax(int axis, const LayerOptions& options, Location where)
    : Layer(make_stateless(
          "Softmax", options.name, where, [=](const Tensor& x) { return softmax_of_real(x, axis); },
          write_fields(softmax_fields, axis))) {}

LayerKind declare(LayerTag<Activation>) {
  return layer_kind<Activation, activation_fields>("Activation");
}
LayerKind declare(LayerTag<ReLU>) { return layer_kind<ReLU, relu_fields>("ReLU"); }
LayerKind declare(LayerTag<PReLU>) { return layer_kind<PReLU, prelu_fields>("PReLU"); }
LayerKind declare(LayerTag<LeakyReLU>) {
  return layer_kind<LeakyReLU, leaky_relu_fields>("LeakyReLU");
}
LayerKind declare(LayerTag<ELU>) { return layer_kind<ELU, elu_fields>("ELU"); }
LayerKind declare(LayerTag<Softmax>) { return layer_kind<Softmax, softmax_fields>("Softmax"); }

}  // namespace candor
