#include <algorithm>

#include "base/free_memory.h"
#include "checks/experiments/layer_statistics.h"
#include "checks/fit_rules.h"
#include "checks/loss_rules.h"
#include "checks/replicas.h"
#include "checks/step_rules.h"
#include "checks/verdict/verdict.h"
#include "device_traits.h"
#include "optimizer_state.h"
#include "runtime/evaluate.h"
#include "runtime/memory_use.h"

// The variables and the layers of a step, and the memory that it takes.

namespace candor::detail {
namespace {

void weights_are_in_scope(const FitFacts& fit, Findings& findings) {
  check_scopes(fit.model, findings);
}

/// Before the rules of any step, which see only one batch's targets.
void loss_suits_all_targets(const FitFacts& fit, Findings& findings) {
  if (fit.gradients == nullptr) return;
  check_loss_arithmetic(fit.gradients->loss(), findings, fit.first.y,
                        fit.data.training.all_targets);
}

void gradients_are_sound(const FitFacts& fit, Findings& findings) {
  if (fit.gradients == nullptr) return;
  // The usual step has one optimizer, so there is no other to wait for.
  std::ranges::move(check_step(*fit.gradients, longest_turn), std::back_inserter(findings));
}

/// Two products in a row may be a matrix of low rank, or a linear autoencoder.
void layers_have_activations(const FitFacts& fit, Findings& findings) {
  if (fit.gradients == nullptr || !is_whole_run(fit.epochs(), fit.steps, fit.first)) return;
  const std::vector<WeightProduct> products = weight_products(fit.gradients->loss());
  if (products.size() < 3 || !products.front().takes_data ||
      !std::ranges::all_of(std::span(products).subspan(1), &WeightProduct::is_stacked)) {
    return;
  }
  findings.push_back(
      as_warning({.code = "no-activation",
                  .message = fmt::format("there is no activation between {} and {}",
                                         describe_maker(*products.front().node),
                                         describe_maker(*products.back().node)),
                  .facts = {fmt::format("these {} layers can do no more than one linear layer",
                                        products.size())},
                  .fix = "give the hidden layers an activation, such as relu"}));
}

/// It counts only what the step is sure to need. The first step itself finds any more.
void step_fits_in_memory(const FitFacts& fit, Findings& findings) {
  if (fit.gradients == nullptr) return;
  const OptimizerState& optimizer = OptimizerAccess::state(fit.compiled.options.optimizer);
  const std::size_t slots = optimizer.slot_names().size();
  Nodes roots;
  double gradients = 0;
  double new_slots = 0;
  for (const auto& [weight, gradient] : *fit.gradients) {
    if (!gradient.defined()) continue;
    for (std::size_t i = optimizer.existing_slots_of(weight).size(); i < slots; ++i) {
      new_slots += static_cast<double>(optimizer.slot_shape(weight, i).elements()) *
                   static_cast<double>(size_of(weight.dtype()));
    }
    if (optimizer.recipe.is_sparse_for(weight)) continue;  // Its gradient is never made whole.
    gradients += static_cast<double>(roots.emplace_back(node_of(gradient))->bytes());
  }
  std::unique_lock lock(graph_mutex());
  const Walk walk(roots, [](const Node& node) { return node.inputs.size(); });
  lock.unlock();
  double at_most = new_slots;
  for (int i = 0; i < walk.size(); ++i) at_most += static_cast<double>(walk[i]->bytes());
  if (at_most < notable_bytes) return;

  const Strategy strategy = fit.model.strategy();
  const ReplicaMemory memory = replica_memory(strategy);
  const double replicas = memory.replicas;
  if (!memory.is_host) new_slots *= replicas;  // Only in the host's memory are they divided.
  // After a first update, the arenas have room for the gradients already.
  const bool has_arenas = optimizer.applications > 0;
  const double new_gradients = has_arenas ? 0 : replicas * gradients;
  const double free = memory.free_bytes;
  if (at_most + new_gradients <= free || (has_arenas && (replicas > 1 || !memory.is_host))) return;
  const double results = arena_growth(roots) * replicas / strategy.num_replicas();
  const double working = std::max(results, new_gradients);
  if (working + new_slots <= free) return;
  Diagnostic& finding = findings.emplace_back(lack_of_memory(
      memory.is_host ? "a training step" : "a training step on " + strategy.devices().front(),
      working + new_slots, free));
  finding.facts.push_back(
      fmt::format("beside the weights, that is at least {} for results and gradients with {} in a "
                  "batch, and {} for {}'s state",
                  describe_bytes(working), count_of(fit.first.x[0].shape()[0], "row"),
                  describe_bytes(new_slots), optimizer.recipe.name));
  blame_largest(walk, static_cast<double>(2 + slots), finding);
}

}  // namespace

std::span<const FitRule> step_graph_rules() {
  static constexpr std::array rules{weights_are_in_scope, loss_suits_all_targets,
                                    gradients_are_sound, layers_have_activations,
                                    step_fits_in_memory};
  return rules;
}

}  // namespace candor::detail
