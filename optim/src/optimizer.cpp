#include <unordered_map>
#include <utility>

#include "candor/ops.h"
#include "candor/optimizers.h"
#include "diagnostics/report.h"
#include "ops/internal.h"
#include "ops/update_rule.h"
#include "recipe.h"
#include "step.h"
#include "tensor_data.h"
#include "variable_state.h"

namespace candor {

using namespace detail;

namespace {

/// The state is the weight and its slots. The arguments are the gradient, the rate and, with weight
/// decay, the share of the weight that decays.
UpdateRule rule_of(const Recipe& recipe) {
  const bool decays = recipe.weight_decay > 0;
  return {1 + recipe.slots.size(), decays ? 3U : 2U,
          [decays, update = recipe.update](const Tensors& old, const Tensors& arguments) {
            std::vector<Tensor> state(old.begin(), old.end());
            if (decays) state[0] -= state[0] * arguments[2];
            update(state[0], std::span(state).subspan(1), arguments[0], arguments[1]);
            return state;
          }};
}

}  // namespace

struct detail::OptimizerState {
  struct Tracked {
    std::vector<Variable> slots;
    std::uint64_t last_attempt = 0;
  };

  Recipe recipe;
  UpdateRule rule = rule_of(recipe);
  std::unordered_map<std::uint64_t, Tracked> tracked{};  ///< By the weight's id.
  std::int64_t iterations = 0;
  std::uint64_t attempts = 0;

  /// Whether this is the first time in this attempt that `weight` comes up.
  bool is_first_use(const Variable& weight) {
    return std::exchange(tracked[state_of(weight).tag->id].last_attempt, attempts) != attempts;
  }

  std::vector<Variable> with_slots(const Variable& weight) {
    std::vector<Variable>& slots = tracked[state_of(weight).tag->id].slots;
    while (slots.size() < recipe.slots.size()) {
      slots.emplace_back(zeros(weight.shape()),
                         VariableOptions{.trainable = false, .name = recipe.slots[slots.size()]});
    }
    std::vector<Variable> state;
    state.reserve(1 + slots.size());
    state.push_back(weight);
    state.insert(state.end(), slots.begin(), slots.end());
    return state;
  }
};

namespace {

/// Stages the updates, and returns the weights and the gate, whose inputs are their gradients and
/// then the loss. It takes the gradients, so that nothing holds them when the step ends.
std::pair<std::vector<Variable>, Tensor> stage(OptimizerState& optimizer, Gradients gradients) {
  std::vector<Variable> weights;
  std::vector<Tensor> values;
  weights.reserve(gradients.size());
  values.reserve(gradients.size() + 1);
  ++optimizer.attempts;
  for (auto& [variable, gradient] : gradients) {
    if (!gradient.defined() || !variable.trainable() || !optimizer.is_first_use(variable)) continue;
    if (gradient.shape() != variable.shape()) {
      fail({.code = "gradient-shape",
            .message = fmt::format("'{}' has shape {}, but its gradient is {}", variable.path(),
                                   variable.shape(), gradient.shape()),
            .fix = "pair each variable with its own gradient"});
    }
    weights.push_back(std::move(variable));
    values.push_back(to_float(gradient));
  }
  if (weights.empty()) {
    fail({.code = "no-gradient",
          .message = "there is no gradient for any trainable variable",
          .fix = "pass the result of grad, and check that not every variable is frozen"});
  }
  if (gradients.loss().defined()) values.push_back(to_float(gradients.loss()));
  Tensor gate = all_finite(values);
  if (node_of(gate)->symbolic) bytes_of(gate);  // Fails, as there is no data.
  values.resize(weights.size());

  const Recipe& recipe = optimizer.recipe;
  recipe.clipping.apply(values);
  const double rate = recipe.learning_rate(optimizer.iterations);
  require_non_negative("the scheduled learning rate", rate);
  const bool decays = recipe.weight_decay > 0;
  std::array arguments{
      Tensor(), Tensor(rate * recipe.correction(static_cast<double>(optimizer.iterations + 1))),
      decays ? Tensor(rate * recipe.weight_decay) : Tensor()};
  for (std::size_t i = 0; i < weights.size(); ++i) {
    arguments[0] = std::move(values[i]);
    optimizer.rule.stage(optimizer.with_slots(weights[i]),
                         std::span(arguments).first(decays ? 3 : 2), gate);
  }
  return {std::move(weights), std::move(gate)};
}

/// Runs the failed step again, to see which of the gate's inputs were at fault.
[[noreturn]] void reject_non_finite(const std::vector<Variable>& weights, const Tensor& gate,
                                    std::int64_t step) {
  Tensors finite;
  for (const NodePtr& input : node_of(gate)->inputs) {
    finite.push_back(all_finite(std::array{tensor_of(input)}));
  }
  finite = materialize(finite);
  // The fault spreads backward, so the last weight that has it is the nearest to its source.
  std::size_t culprit = finite.count() - 1;
  while (culprit > 0 && finite[culprit].item<bool>()) --culprit;
  const std::string what = culprit == weights.size()
                               ? "the loss"
                               : fmt::format("the gradient of '{}'", weights[culprit].path());
  fail(
      {.code = "non-finite",
       .message = fmt::format("{} is NaN or infinite at update {}", what, step + 1),
       .facts = {"the weights and the optimizer are as they were before this step"},
       .fix =
           "look for NaN or infinity in the data, lower the learning rate, or clip the gradients"});
}

}  // namespace

Optimizer::Optimizer(Recipe recipe)
    : state_(std::make_shared<OptimizerState>(OptimizerState{.recipe = std::move(recipe)})) {}

void Optimizer::apply(Gradients gradients, const Context& /*ctx*/, Location where) const {
  const EntryScope scope("apply", where);
  try {
    const auto [weights, gate] = stage(*state_, std::move(gradients));
    if (!Step::current().end(gate)) reject_non_finite(weights, gate, state_->iterations);
  } catch (...) {
    Step::current().abandon();
    throw;
  }
  ++state_->iterations;
}

std::int64_t Optimizer::iterations() const { return state_->iterations; }
double Optimizer::learning_rate() const { return state_->recipe.learning_rate(state_->iterations); }

void Optimizer::set_learning_rate(Schedule learning_rate) const {
  state_->recipe.learning_rate = std::move(learning_rate);
}

}  // namespace candor
