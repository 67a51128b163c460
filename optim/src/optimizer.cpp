#include <fmt/ranges.h>

#include <unordered_map>
#include <utility>

#include "candor/ops.h"
#include "candor/optimizers.h"
#include "diagnostics/report.h"
#include "ops/collective.h"
#include "ops/internal.h"
#include "ops/loss_scaling.h"
#include "ops/update_rule.h"
#include "optimizer_access.h"
#include "recipe.h"
#include "replica/mirror.h"
#include "replica/replica.h"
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
  std::shared_ptr<Mirror> mirror = current_mirror();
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
      slots.push_back(make_slot(weight, recipe.slots[slots.size()]));
    }
    std::vector<Variable> state;
    state.reserve(1 + slots.size());
    state.push_back(weight);
    state.insert(state.end(), slots.begin(), slots.end());
    return state;
  }
};

namespace {

void check_scope(const OptimizerState& optimizer, const std::vector<Variable>& weights) {
  if (const Replica* replica = mirrored_replica()) {
    if (optimizer.mirror.get() == replica->mirror) return;
    fail(outside_scope("the optimizer", optimizer.recipe.made_at, optimizer.mirror.get(),
                       *replica->mirror));
  }
  for (const Variable& weight : weights) {
    if (state_of(weight).mirror == nullptr) continue;
    fail({.code = "outside-run",
          .message =
              fmt::format("'{}' is mirrored, so only the replicas can update it", weight.path()),
          .facts = {"its strategy was made at " + describe(state_of(weight).mirror->made_at())},
          .fix = "take the gradients and call apply inside that strategy's run"});
  }
}

/// Runs the failed step again, to see what was at fault. `values` has the gradients of the weights,
/// and then perhaps the loss.
void reject_non_finite(const std::vector<Variable>& weights, const std::vector<Tensor>& values,
                       std::int64_t step) {
  Tensors finite;
  for (const Tensor& value : values) finite.push_back(all_finite({&value, 1}));
  finite = materialize(finite);
  // The fault spreads backward, so the last weight that has it is the nearest to its source.
  for (std::size_t i = values.size(); i-- > 0;) {
    if (finite[i].item<bool>()) continue;
    const std::string what =
        i == weights.size() ? "the loss" : fmt::format("the gradient of '{}'", weights[i].path());
    fail({.code = "non-finite",
          .message = fmt::format("{} is NaN or infinite at update {}", what, step + 1),
          .facts = {"the weights and the optimizer are as they were before this step"},
          .fix = "look for NaN or infinity in the data, lower the learning rate, or clip the "
                 "gradients"});
  }
}

/// The trainable variables that have a gradient, each once, and those gradients.
std::pair<std::vector<Variable>, std::vector<Tensor>> select(OptimizerState& optimizer,
                                                             const Gradients& gradients) {
  std::vector<Variable> weights;
  std::vector<Tensor> values;
  weights.reserve(gradients.size());
  values.reserve(gradients.size() + 1);
  ++optimizer.attempts;
  for (const auto& [variable, gradient] : gradients) {
    if (!gradient.defined() || !variable.trainable() || !optimizer.is_first_use(variable)) continue;
    if (gradient.shape() != variable.shape()) {
      fail({.code = "gradient-shape",
            .message = fmt::format("'{}' has shape {}, but its gradient is {}", variable.path(),
                                   variable.shape(), gradient.shape()),
            .fix = "pair each variable with its own gradient"});
    }
    weights.push_back(variable);
    values.push_back(to_float(gradient));
  }
  if (weights.empty()) {
    fail({.code = "no-gradient",
          .message = "there is no gradient for any trainable variable",
          .fix = "pass the result of grad, and check that not every variable is frozen"});
  }
  return {std::move(weights), std::move(values)};
}

/// Each worker makes the same update by itself, so these have to be the same on all.
std::string describe_settings(const OptimizerState& optimizer) {
  const Recipe& recipe = optimizer.recipe;
  const Clipping& clipping = recipe.clipping;
  return fmt::format("has an optimizer with the factors {}, weight decay {} and clipping at {}",
                     optimizer.rule.constants(), recipe.weight_decay,
                     std::array{clipping.norm.value_or(0), clipping.value.value_or(0),
                                clipping.global_norm.value_or(0)});
}

void stage(const std::shared_ptr<OptimizerState>& optimizer, const Gradients& gradients) {
  auto [weights, own] = select(*optimizer, gradients);
  check_scope(*optimizer, weights);
  if (gradients.loss().defined()) {
    if (!is_scaled_by_hand(own.front())) check_loss_scaling(gradients.loss());
    own.push_back(reshape(to_float(gradients.loss()), {}));
  }
  auto [sums, finite] = sum_gradients(std::move(own));
  if (node_of(finite)->symbolic) bytes_of(finite);  // Fails, as there is no data.

  Step& step = Step::current();
  const Recipe& recipe = optimizer->recipe;
  const std::int64_t iteration = optimizer->iterations + step.actions_of(optimizer.get());
  const double rate = recipe.learning_rate(iteration);
  require_non_negative("the scheduled learning rate", rate);
  std::vector<Tensor> clipped(sums.begin(), sums.begin() + std::ssize(weights));
  recipe.clipping.apply(clipped);
  std::vector arguments{Tensor(),
                        Tensor(rate * recipe.correction(static_cast<double>(iteration + 1)))};
  if (recipe.weight_decay > 0) arguments.emplace_back(rate * recipe.weight_decay);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    arguments[0] = std::move(clipped[i]);
    step.stage({{optimizer, &optimizer->rule}, optimizer->with_slots(weights[i]), arguments});
  }

  if (mirrored_replica() != nullptr) {
    step.claim({Claim::Topic::updates,
                fmt::format("makes update {} of {}, at the learning rate {}", iteration + 1,
                            recipe.name, static_cast<float>(rate)),
                "at " + describe(current_site.where)});
    step.claim({Claim::Topic::updates, describe_settings(*optimizer),
                "made at " + describe(recipe.made_at)});
  }
  step.require({std::move(finite), std::move(sums),
                [weights = std::move(weights), iteration, where = current_site.where,
                 entry = current_site.entry](const std::vector<Tensor>& values) {
                  const SiteScope site({.where = where, .entry = entry});
                  reject_non_finite(weights, values, iteration);
                }});
  const bool counts = current_replica == nullptr || current_replica->local.index == 0;
  step.on_commit(optimizer.get(), [optimizer, counts] { optimizer->iterations += counts ? 1 : 0; });
}

}  // namespace

Optimizer::Optimizer(Recipe recipe)
    : state_(std::make_shared<OptimizerState>(OptimizerState{.recipe = std::move(recipe)})) {}

void OptimizerAccess::move_to(const Optimizer& optimizer, std::shared_ptr<Mirror> mirror) {
  optimizer.state_->mirror = std::move(mirror);
}

void Optimizer::apply(Gradients gradients, const Context& /*ctx*/, Location where) const {
  const EntryScope scope("apply", where);
  try {
    stage(state_, gradients);
    gradients = {};  // Or they would count as held, and outlive the plan.
    if (current_replica == nullptr) Step::current().end();
  } catch (...) {
    Step::current().abandon();
    throw;
  }
}

std::int64_t Optimizer::iterations() const { return state_->iterations; }
double Optimizer::learning_rate() const { return state_->recipe.learning_rate(state_->iterations); }

void Optimizer::set_learning_rate(Schedule learning_rate) const {
  state_->recipe.learning_rate = std::move(learning_rate);
}

}  // namespace candor
