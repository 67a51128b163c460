#include "checks/experiments/lab.h"

#include <algorithm>
#include <utility>

#include "backend/math/philox.h"
#include "layer_state.h"
#include "rows.h"
#include "runtime/evaluate.h"

namespace candor::detail {
namespace {

/// One row from each of `count` equal stretches, at a place that no period of the data follows.
Batch spread_rows(const HeldRows& held, std::int64_t count) {
  const std::int64_t all = std::ssize(held.rows);
  count = std::min(count, all);
  std::vector<std::int64_t> picked;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t start = i * all / count;
    const auto length = static_cast<std::uint64_t>((i + 1) * all / count - start);
    picked.push_back(held.rows[start + derive_seed(0, i) % length]);
  }
  return pick_rows(held.table, picked);
}

/// The log has the last hold on a result that has been dropped. One of several may well be spare.
void note_dropped_results(std::vector<LoggedCall>& calls) {
  Nodes in_use;
  std::vector<std::weak_ptr<Node>> results;
  for (LoggedCall& call : calls) {
    const Nodes own = std::exchange(call.results, {});
    const bool is_read = own[0]->is_spent || own[0]->value != nullptr;
    if (own.size() > 1 || is_read) in_use.insert(in_use.end(), own.begin(), own.end());
    results.emplace_back(own[0]);
    call.is_dropped = call.has_recorded(*own[0]);
  }
  for (std::size_t i = 0; i < calls.size(); ++i) {
    calls[i].is_dropped = calls[i].is_dropped && results[i].expired();
  }
}

}  // namespace

Tensors observe(const Tensors& wanted) {
  if (wanted.empty()) return {};
  const std::vector<BufferPtr> buffers = evaluate(nodes_in(wanted));
  Tensors values;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    values.push_back(tensor_of(make_leaf(wanted[i].shape(), wanted[i].dtype(), buffers[i])));
  }
  return values;
}

Lab::Lab(const Model& subject, const Objective& goal, const FitData& data, Batch sample)
    : model(subject), objective(goal), rows(std::move(sample)), randomness_(subject, data) {}

const Trial& Lab::training() {
  if (!training_) training_ = record(rows, true);
  return *training_;
}

const Trial& Lab::inference() {
  constexpr std::int64_t few = 7;
  if (!inference_) {
    inference_ = record(is_stateful(model) ? rows : spread_rows(all_rows_of(rows), few), false);
  }
  return *inference_;
}

Trial Lab::record(const Batch& some, bool in_training) const {
  std::vector<LoggedCall> calls;
  Step apart;  // So that no trial sees what another has assigned.
  apart.call_log = &calls;
  const RandomScope draws(0);
  set_seed(0);  // Layers with a seed of their own then start over too, inside the scope.
  const Context ctx = Context().with_training(in_training);
  Tensors outputs = model(some.x, ctx);
  Nodes roots = nodes_in(outputs);
  Results results;
  if (in_training) {
    results = objective.measure(some, outputs, ctx);
    roots.push_back(node_of(results["loss"]));
  }
  note_dropped_results(calls);
  return {some, std::move(outputs), std::move(results), walk_from(roots, all_inputs),
          std::move(calls)};
}

bool is_stateful(const Model& model) {
  bool found = false;
  LayerAccess::state(model).for_each_layer(
      [&](const LayerState& layer) { found = found || !layer.carried_states.empty(); });
  return found;
}

Batch sample_of(const Feed& feed, const Batch& first, std::int64_t count) {
  return spread_rows(feed.held ? *feed.held : all_rows_of(materialize(first)), count);
}

}  // namespace candor::detail
