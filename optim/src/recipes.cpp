#include <cmath>

#include "candor/ops.h"
#include "candor/optimizers.h"
#include "diagnostics/report.h"
#include "recipe.h"

// Each optimizer's arithmetic, as Keras 3 has it.

namespace candor {

using namespace detail;

namespace {

template <class Options>
Recipe common_part(const char* name, const Options& options) {
  Recipe recipe{name,
                current_site.where,
                options.learning_rate,
                options.weight_decay,
                {options.clipnorm, options.clipvalue, options.global_clipnorm}};
  require_non_negative("weight_decay", recipe.weight_decay);
  recipe.clipping.check();
  return recipe;
}

/// Moves a running average toward `latest`.
void follow(Tensor& average, const Tensor& latest, double decay) {
  average += (latest - average) * (1 - decay);
}

Recipe sgd(const SGDOptions& options, Location where) {
  const OpScope scope("SGD", where);
  require_fraction("momentum", options.momentum);
  Recipe recipe = common_part("SGD", options);
  if (options.momentum > 0) recipe.slots = {"momentum"};
  recipe.update = [=](Tensor& weight, std::span<Tensor> slots, const Tensor& gradient,
                      const Tensor& rate) {
    const Tensor step = gradient * rate;
    if (slots.empty()) {
      weight -= step;
      return;
    }
    Tensor& velocity = slots[0];
    velocity = velocity * options.momentum - step;
    weight += options.nesterov ? velocity * options.momentum - step : velocity;
  };
  return recipe;
}

template <class Options>
Recipe adam(const char* name, const Options& options, Location where) {
  const OpScope scope(name, where);
  require_fraction("beta_1", options.beta_1);
  require_fraction("beta_2", options.beta_2);
  require_positive("epsilon", options.epsilon);
  Recipe recipe = common_part(name, options);
  recipe.slots = {"momentum", "velocity"};
  if (options.amsgrad) recipe.slots.emplace_back("velocity_hat");
  recipe.update = [=](Tensor& weight, std::span<Tensor> slots, const Tensor& gradient,
                      const Tensor& rate) {
    follow(slots[0], gradient, options.beta_1);
    follow(slots[1], square(gradient), options.beta_2);
    if (options.amsgrad) slots[2] = maximum(slots[2], slots[1]);
    weight -= slots[0] * rate / (sqrt(slots.back()) + options.epsilon);
  };
  recipe.correction = [=](double step) {
    return std::sqrt(1 - std::pow(options.beta_2, step)) / (1 - std::pow(options.beta_1, step));
  };
  return recipe;
}

Recipe adadelta(const AdadeltaOptions& options, Location where) {
  const OpScope scope("Adadelta", where);
  require_fraction("rho", options.rho);
  require_positive("epsilon", options.epsilon);
  Recipe recipe = common_part("Adadelta", options);
  recipe.slots = {"accumulated_grad", "accumulated_delta_var"};
  recipe.update = [=](Tensor& weight, std::span<Tensor> slots, const Tensor& gradient,
                      const Tensor& rate) {
    follow(slots[0], square(gradient), options.rho);
    const Tensor delta =
        gradient * sqrt(slots[1] + options.epsilon) / sqrt(slots[0] + options.epsilon);
    follow(slots[1], square(delta), options.rho);
    weight -= rate * delta;
  };
  return recipe;
}

Optimizer optimizer_named(const char* name, Location where) {
  const OpScope scope("Optimizer", where);
  struct Entry {
    std::string_view name;
    Optimizer (*make)();
  };
  static constexpr auto table = std::to_array<Entry>({
      {"adam", []() -> Optimizer { return Adam(); }},
      {"adamw", []() -> Optimizer { return AdamW(); }},
      {"sgd", []() -> Optimizer { return SGD(); }},
      {"adadelta", []() -> Optimizer { return Adadelta(); }},
  });
  return find_by_name("optimizer", name, table).make();
}

}  // namespace

Optimizer::Optimizer(const char* name, Location where) : Optimizer(optimizer_named(name, where)) {}

SGD::SGD(const SGDOptions& options, Location where) : Optimizer(sgd(options, where)) {}
Adam::Adam(const AdamOptions& options, Location where) : Optimizer(adam("Adam", options, where)) {}
AdamW::AdamW(const AdamWOptions& options, Location where)
    : Optimizer(adam("AdamW", options, where)) {}
Adadelta::Adadelta(const AdadeltaOptions& options, Location where)
    : Optimizer(adadelta(options, where)) {}

}  // namespace candor
