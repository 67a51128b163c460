#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "candor/layer.h"

namespace candor {

/// A function of a tensor, or the name of one: "linear", "relu", "relu6", "leaky_relu", "elu",
/// "celu", "selu", "gelu", "gelu_tanh", "silu" (or "swish"), "hard_silu" (or "hard_swish"), "mish",
/// "softplus", "squareplus", "exponential", "sigmoid", "hard_sigmoid", "log_sigmoid", "tanh",
/// "hard_tanh", "softsign", "softmax", "log_softmax", or "glu", which halves the last axis.
class ActivationFunction {
 public:
  /// The identity.
  ActivationFunction() = default;
  ActivationFunction(const char* name, Location where = Location::current());
  ActivationFunction(const std::string& name, Location where = Location::current())
      : ActivationFunction(name.c_str(), where) {}
  /// An op that takes only a tensor, as in `.activation = gelu`.
  ActivationFunction(Tensor (*op)(const Tensor&, Location));
  /// softmax or log_softmax, over the last axis.
  ActivationFunction(Tensor (*op)(const Tensor&, int axis, Location));

  template <class Function>
    requires(!std::is_same_v<Function, ActivationFunction> &&
             std::is_invocable_r_v<Tensor, Function, const Tensor&>)
  ActivationFunction(Function function) : function_(std::move(function)), is_users_(true) {}

  Tensor operator()(const Tensor& x) const;
  Config config() const;

 private:
  std::function<Tensor(const Tensor&)> function_;
  std::string name_;  ///< Empty for the identity, and for a function that has none.
  bool is_users_ = false;
};

/// activation(x), as a layer with no weights.
struct Activation : Layer {
  explicit Activation(const ActivationFunction& activation, const LayerOptions& options = {},
                      Location where = Location::current());
};

struct ReLUOptions {
  std::string name{};
  std::optional<double> max_value{};
  double negative_slope = 0;
  double threshold = 0;
};

/// min(x, max_value) above the threshold, and negative_slope * (x - threshold) elsewhere.
struct ReLU : Layer {
  explicit ReLU(const ReLUOptions& options = {}, Location where = Location::current());
  /// A template, so that options in braces choose the first.
  template <class Options>
    requires std::is_same_v<Options, LayerOptions>
  explicit ReLU(const Options& options, Location where = Location::current())
      : ReLU(ReLUOptions{options.name}, where) {}
};

struct PReLUOptions {
  Initializer alpha_initializer = Zeros();
  Regularizer alpha_regularizer{};
  std::vector<int> shared_axes{};  ///< For one slope for each channel of an image, {1, 2}.
  bool trainable = true;
  std::string name{};
  Constraint alpha_constraint{};
};

/// x above 0, and alpha * x elsewhere.
/// Weights: alpha, in the shape of one example, but with size 1 on the shared axes.
struct PReLU : Layer {
  explicit PReLU(const PReLUOptions& options = {}, Location where = Location::current());
};

/// x above 0, and negative_slope * x elsewhere, for any shape.
struct LeakyReLU : Layer {
  explicit LeakyReLU(double negative_slope = 0.3, const LayerOptions& options = {},
                     Location where = Location::current());
};

/// x above 0, and alpha * (exp(x) - 1) elsewhere, for any shape.
struct ELU : Layer {
  explicit ELU(double alpha = 1, const LayerOptions& options = {},
               Location where = Location::current());
};

/// exp(x) / sum(exp(x)) along `axis`. The shape stays.
struct Softmax : Layer {
  explicit Softmax(int axis = -1, const LayerOptions& options = {},
                   Location where = Location::current());
};

}  // namespace candor
