#include "descent.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/report.h"
#include "candor/ops.h"
#include "checks/new_values.h"
#include "constrain.h"
#include "ops/loss_scaling.h"
#include "rule_call.h"
#include "runtime/evaluate.h"
#include "runtime/step.h"
#include "weight_groups.h"

namespace candor::detail {
namespace {

std::vector<double> factors_for(OptimizerState& optimizer, double rate, std::int64_t step) {
  const Recipe& recipe = optimizer.recipe;
  if (!recipe.factors) return {};
  std::vector<double> factors = recipe.factors(rate, step);
  if (!optimizer.factor_count) optimizer.factor_count = factors.size();
  const auto is_finite = [](double factor) { return std::isfinite(factor); };
  if (factors.size() == optimizer.factor_count && std::ranges::all_of(factors, is_finite)) {
    return factors;
  }
  fail({.code = "invalid-argument",
        .message = fmt::format("the factors of {} are {} at update {}", recipe.name, factors, step),
        .fix = "return finite numbers, and as many at each update"});
}

/// See RuleArgument. The gradient is left blank.
PooledVector<Tensor> arguments_for(OptimizerState& optimizer, const WeightGroup& group,
                                   std::int64_t iteration, double rate, DType dtype) {
  const Recipe& recipe = optimizer.recipe;
  const auto number = [=](double x) {
    return dtype == DType::float32 ? Tensor(x) : Tensor(x, dtype);
  };
  rate *= group.learning_rate_scale;
  const std::vector<double> factors = factors_for(optimizer, rate, iteration + 1);
  PooledVector<Tensor> arguments;
  arguments.reserve(RuleArgument::first_factor + factors.size());
  arguments.resize(RuleArgument::first_factor, number(rate));  // It stands in for what is unused.
  arguments[RuleArgument::step] = number(static_cast<double>(iteration + 1));
  if (recipe.decays()) {
    arguments[RuleArgument::decay] =
        number(rate * group.weight_decay.value_or(recipe.weight_decay));
  }
  if (recipe.ema_momentum) {
    arguments[RuleArgument::average_momentum] = number(iteration > 0 ? *recipe.ema_momentum : 0.0);
  }
  for (const double factor : factors) arguments.push_back(number(factor));
  return arguments;
}

void check_names(const Recipe& recipe, const std::vector<Variable>& weights) {
  for (const WeightGroup& group : recipe.groups) check_weight_name(group.name, "groups", weights);
  for (const Config& name : recipe.options["exclude_layers"].values()) {
    check_weight_name(name.text(), "exclude_layers", weights);
  }
}

OptimizerState::Tracked& tracked_for(OptimizerState& optimizer, const Variable& weight) {
  return optimizer.tracked[state_of(weight).tag->id];
}

std::shared_ptr<const UpdateRule> traced_rule(OptimizerState& optimizer,
                                              UpdateRule::Definition definition,
                                              std::span<const Variable> state,
                                              std::span<const Tensor> arguments) {
  const auto rule = std::make_shared<UpdateRule>(std::move(definition), state, arguments);
  const auto is_same = [&](const auto& other) { return rule->share_trace(*other); };
  if (rule->is_elementwise() && std::ranges::none_of(optimizer.distinct_rules, is_same)) {
    optimizer.distinct_rules.push_back(rule);
  }
  return rule;
}

Tensors add_gradient(const Tensors& total, const Tensors& gradient) { return total + gradient; }

/// Its arguments are the gradient, its factor, and the total's.
Tensors blend_gradient(const Tensors& total, const Tensors& arguments) {
  return arguments[0] * arguments[1] + total * arguments[2];
}

/// The mean of the gradients since the last update, whose accumulators it clears.
void take_accumulated(OptimizerState& optimizer, const std::vector<Variable>& weights,
                      std::span<Tensor> gradients, const std::optional<Blend>& blend) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Variable& kept = optimizer.slots_of(weights[i]).back();
    const Tensor total =
        blend ? gradients[i] * blend->of_new + kept * blend->of_kept : gradients[i] + kept;
    gradients[i] = total / optimizer.recipe.accumulation_steps;
    Step::current().stage(kept, zeros(kept.shape(), kept.dtype()));
  }
}

std::shared_ptr<const UpdateRule> rule_of_like_weight(const OptimizerState& optimizer,
                                                      const Variable& weight) {
  for (const auto& [shape, dtype, rule] : optimizer.rules_by_shape) {
    if (shape == weight.shape() && dtype == weight.dtype()) return rule;
  }
  return nullptr;
}

Step::Update update_of(OptimizerState& optimizer, const Variable& weight, const Tensor& gradient,
                       PooledVector<Tensor> arguments) {
  const std::vector<Variable>& slots = optimizer.slots_of(weight);
  const bool accumulates = optimizer.recipe.accumulation_steps > 1;
  Step::Update update{nullptr, {}, std::move(arguments)};
  update.state.reserve(1 + slots.size());
  update.state.push_back(weight);
  update.state.insert(update.state.end(), slots.begin(), slots.end() - (accumulates ? 1 : 0));
  std::shared_ptr<const UpdateRule>& rule = tracked_for(optimizer, weight).rule;
  if (rule == nullptr) rule = rule_of_like_weight(optimizer, weight);
  if (rule == nullptr) {
    // A sparse gradient has fewer rows.
    update.arguments[RuleArgument::gradient] =
        tensor_of(make_leaf(weight.shape(), weight.dtype(), nullptr));
    rule = traced_rule(optimizer, whole_update(optimizer.recipe, weight.path()), update.state,
                       update.arguments);
    const Recipe& recipe = optimizer.recipe;
    if (recipe.is_built_in && !recipe.reads_paths && rule->is_elementwise()) {
      optimizer.rules_by_shape.push_back({weight.shape(), weight.dtype(), rule});
    }
  }
  update.arguments[RuleArgument::gradient] = cast(gradient, weight.dtype());
  update.rule = rule;
  return update;
}

/// The gate on the gradients is enough for Candor's element-wise rules, whose sizes are known. One
/// of the user's is looked at once, as looking keeps it from running in place; or always, if
/// nothing does.
void stage_guarded(const Recipe& recipe, Step::Update update, std::int64_t iteration) {
  const bool is_trusted =
      update.rule->is_elementwise() && (recipe.is_built_in || (iteration > 0 && optimizing()));
  const auto guarded = is_trusted ? PooledVector<Variable>() : update.state;
  Step::current().stage(std::move(update));
  if (is_trusted) return;
  guard_new_values(guarded.front(), std::vector<Tensor>(guarded.begin(), guarded.end()),
                   recipe.name);
}

}  // namespace

std::optional<Blend> blend_for(OptimizerState& optimizer, const Variable& weight,
                               const Tensor& loss, std::int64_t application) {
  const std::int64_t steps = optimizer.recipe.accumulation_steps;
  if (steps == 1 || !loss.defined()) return std::nullopt;
  const std::vector<CountedTerm> terms = counted_terms_of(loss);
  if (terms.empty()) return std::nullopt;
  const std::int64_t earlier = application % steps;
  const auto k = static_cast<double>(earlier + 1);
  const Variable& kept = optimizer.count_beside(weight);
  const Tensor& count = terms.front().count;
  const Tensor total = earlier > 0 ? count + kept : count;
  Step::current().stage(kept, total);
  const Tensor share = where(total > 0, cast(count, loss.dtype()) / maximum(total, 1.0F), 1 / k);
  return Blend{share * k, (1 - share) * (earlier > 0 ? k / (k - 1) : 0)};
}

void accumulate(OptimizerState& optimizer, const std::vector<Variable>& weights,
                std::span<const Tensor> gradients, const std::optional<Blend>& blend) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    Step::Update update{nullptr, {optimizer.slots_of(weights[i]).back()}, {gradients[i]}};
    if (blend) {
      const DType dtype = weights[i].dtype();
      update.arguments = {gradients[i], cast(blend->of_new, dtype), cast(blend->of_kept, dtype)};
    }
    OptimizerState::Tracked& own = tracked_for(optimizer, weights[i]);
    std::shared_ptr<const UpdateRule>& rule = blend ? own.weighted_accumulation : own.accumulation;
    if (rule == nullptr) {
      rule = traced_rule(optimizer, blend ? blend_gradient : add_gradient, update.state,
                         update.arguments);
    }
    update.rule = rule;
    Step::current().stage(std::move(update));
  }
}

void descend(OptimizerState& optimizer, const std::vector<Variable>& weights,
             std::vector<Tensor> gradients, std::span<const Lookups> lookups,
             const std::optional<Blend>& blend, std::int64_t iteration, double rate) {
  const Recipe& recipe = optimizer.recipe;
  if (iteration == 0) check_names(recipe, weights);
  if (recipe.accumulation_steps > 1) take_accumulated(optimizer, weights, gradients, blend);
  recipe.clipping.apply(gradients);

  const WeightGroup ungrouped;
  const DType usual_dtype = weights.front().dtype();
  const PooledVector<Tensor> usual =
      arguments_for(optimizer, ungrouped, iteration, rate, usual_dtype);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const WeightGroup* group = group_of(weights[i], recipe.groups);
    const DType dtype = weights[i].dtype();
    Step::Update update =
        update_of(optimizer, weights[i], gradients[i],
                  group == nullptr && dtype == usual_dtype
                      ? usual
                      : arguments_for(optimizer, group != nullptr ? *group : ungrouped, iteration,
                                      rate, dtype));
    if (lookups[i].places.defined()) {
      stage_for_rows(recipe, std::move(update), lookups[i]);
    } else {
      stage_guarded(recipe, std::move(update), iteration);
    }
    constrain(weights[i]);
  }
}

}  // namespace candor::detail
