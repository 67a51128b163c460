// The part of Step that follows the calls of layers.

#include <algorithm>

#include "base/report.h"
#include "runtime/record.h"
#include "runtime/replica.h"
#include "runtime/step.h"
#include "runtime/tensor_data.h"

namespace candor::detail {
namespace {

using PassPtr = std::shared_ptr<ForwardPass>;

std::size_t inputs_toward_passes(const Node& node) {
  return node.follows_pass ? node.inputs.size() : 0;
}

/// From the oldest.
std::vector<PassPtr> passes_behind(std::span<const Tensor> results) {
  Nodes roots;
  for (const Tensor& result : results) {
    if (node_of(result)->follows_pass) roots.push_back(node_of(result));
  }
  if (roots.empty()) return {};
  const std::scoped_lock lock(graph_mutex());
  const Walk walk(roots, inputs_toward_passes);
  std::vector<PassPtr> passes;
  for (int i = 0; i < walk.size(); ++i) {
    const auto* pass = walk[i]->carried<PassPtr>();
    if (pass != nullptr && (passes.empty() || passes.back() != *pass)) passes.push_back(*pass);
  }
  return passes;
}

}  // namespace

std::vector<Tensor> added_losses_behind(std::span<const Tensor> results) {
  const auto follows_pass = [](const Tensor& x) { return node_of(x)->follows_pass.load(); };
  if (std::ranges::none_of(results, follows_pass)) return {};
  const Nodes roots = nodes_in(results);
  const std::scoped_lock lock(graph_mutex());
  const Walk walk(roots, [](const Node& node) -> std::size_t {
    return node.follows_pass ? inputs_unless_stopped(node) : 0;
  });
  std::vector<Tensor> losses;
  std::vector<const void*> calls;  // The results of one call share their payload.
  for (int i = 0; i < walk.size(); ++i) {
    const auto* call = walk[i]->carried<AddedLosses>();
    if (call == nullptr || walk.inputs(i).empty() || std::ranges::count(calls, call) > 0) continue;
    calls.push_back(call);
    for (const int loss : walk.inputs(i).subspan(1)) losses.push_back(tensor_of(walk[loss]));
  }
  return losses;
}

Step::Call::Call(std::optional<bool> training)
    : step_(current()),
      assigned_(step_.assigned_.size()),
      changes_(step_.changes_.size()),
      statistics_(step_.statistics_.size()),
      losses_(step_.losses_.size()),
      was_inferring_(step_.is_inferring_) {
  if (training) step_.is_inferring_ = !*training;
  ++step_.calls_;
}

Step::Call::~Call() {
  // The lists are shorter than they were if the step has ended in between.
  for (; !is_finished_ && step_.changes_.size() > changes_; step_.changes_.pop_back()) {
    Assignment& change = step_.changes_.back();
    change.staging->value = std::move(change.outer_value);
    change.staging->assigned_by = change.outer_step;
  }
  if (!is_finished_) {
    step_.assigned_.resize(std::min(assigned_, step_.assigned_.size()));
    step_.statistics_.resize(std::min(statistics_, step_.statistics_.size()));
    step_.losses_.resize(losses_);
  }
  step_.is_inferring_ = was_inferring_;
  if (--step_.calls_ == 0) step_.changes_.clear();
}

Tensors Step::Call::with_losses(const Tensors& results) {
  const Nodes losses = nodes_in(std::exchange(step_.losses_, {}));
  if (node_of(results[0])->symbolic) return results;
  if (std::ranges::count(step_.loss_adders, *thread_state.site.layer) == 0) {
    step_.loss_adders.push_back(*thread_state.site.layer);
  }
  const Payload payload = make_payload(AddedLosses());
  Tensors marked;
  for (const Tensor& result : results) {
    Nodes inputs = losses;
    inputs.insert(inputs.begin(), node_of(result));
    const SiteScope site(site_of(*node_of(result)));
    const Tensor mark =
        record(mark_primitive, std::move(inputs), result.shape(), result.dtype(), {}, payload);
    node_of(mark)->follows_pass = true;
    marked.push_back(mark);
  }
  return marked;
}

Tensors Step::Call::finish(Tensors results) {
  is_finished_ = true;
  if (step_.calls_ == 1 && !step_.losses_.empty()) results = with_losses(results);
  if (step_.calls_ > 1 || step_.changes_.empty()) return results;
  const auto pass =
      std::make_shared<ForwardPass>(ForwardPass{{}, std::exchange(step_.statistics_, {}), &step_});
  pass->assignments.reserve(step_.changes_.size());
  for (const Assignment& change : step_.changes_) {
    if (change.staging->value == nullptr) continue;
    pass->assignments.push_back({change.variable, change.staging->value, change.outer_value});
  }
  step_.passes_.push_back(pass);
  const Payload payload = make_payload(pass);
  Tensors marked;
  for (const Tensor& result : results) {
    const SiteScope site(site_of(*node_of(result)));  // So that messages name the op that made it.
    const Tensor mark =
        record(mark_primitive, nodes_of(result), result.shape(), result.dtype(), {}, payload);
    node_of(mark)->follows_pass = true;
    marked.push_back(mark);
  }
  return marked;
}

Tensor Step::observe(std::span<const Tensor> statistics) {
  Tensor usable = all_finite(statistics);
  if (!node_of(usable)->symbolic) statistics_.push_back(usable);
  return usable;
}

std::vector<Tensor> Step::adopt_passes(std::span<const Tensor> results) {
  std::vector<Tensor> statistics;
  for (const PassPtr& pass : passes_behind(results)) {
    if (pass->assignments.empty()) continue;
    pass->is_used = true;
    statistics.insert(statistics.end(), pass->statistics.begin(), pass->statistics.end());
    if (pass->step == this || mirrored_replica() != nullptr) continue;
    for (const auto& [variable, value, replaced] : pass->assignments) {
      VariableState& state = state_of(variable);
      const NodePtr& staged = state.outside.value;
      const NodePtr& latest = staged != nullptr ? staged : state.copies.front().committed;
      if (latest->serial > value->serial) continue;
      // If another thread's step has it, that one is not to get it back.
      if (state.outside.assigned_by != this) state.outside = {};
      stage(variable, tensor_of(value));
    }
    pass->step = this;
    passes_.push_back(pass);
  }
  return statistics;
}

void Step::shorten_assignments() {
  constexpr std::size_t most_passes = 32;
  if (passes_.size() < 2 * passes_at_shortening_ + most_passes) return;
  if (calls_ > 0 || thread_state.replica != nullptr || !conditions_.empty()) return;
  passes_at_shortening_ = passes_.size();
  std::vector<VariableState*> assigned;
  Tensors due;
  for (const Assignment& entry : assigned_) {
    if (entry.staging->assigned_by != this) continue;
    assigned.push_back(&state_of(entry.variable));
    due.push_back(tensor_of(entry.staging->value));
  }
  for (const PassPtr& pass : passes_) {
    for (const Tensor& statistic : pass->statistics) due.push_back(statistic);
  }
  try {
    due = materialize(due);
  } catch (const Error&) {
    return;  // It is for the step's end to report.
  }
  for (std::size_t i = 0; i < assigned.size(); ++i) {
    assigned[i]->outside.value = make_leaf(due[i].shape(), due[i].dtype(), node_of(due[i])->value);
    assigned[i]->outside.value->variable = assigned[i]->tag;
  }
  // No loss can come from a pass whose results are gone.
  std::vector<Tensor> unused;
  std::erase_if(passes_, [&](const PassPtr& pass) {
    if (pass.use_count() > 1) return false;
    unused.insert(unused.end(), pass->statistics.begin(), pass->statistics.end());
    return true;
  });
  passes_at_shortening_ = passes_.size();
  std::ranges::for_each(unused, warn_of_dropped);
}

void Step::warn_of_dropped(const Tensor& statistic) {
  // One that cannot be computed has left its error with the results of its call.
  if (node_of(statistic)->failure != nullptr || number_of(statistic) != 0) return;
  const SiteScope site(site_of(*node_of(statistic)));
  warn({.code = "statistics-dropped",
        .message = "a batch's statistics are NaN or infinite, so the moving ones leave it out",
        .facts = {"it was called in training mode, and no update was made from that call"},
        .fix = "look for extreme values in the data; to only compute outputs, use inference mode"});
}

}  // namespace candor::detail
