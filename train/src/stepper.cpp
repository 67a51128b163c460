#include "stepper.h"

#include "diagnostics/report.h"
#include "rows.h"
#include "step.h"
#include "strategy_access.h"

namespace candor::detail {

Stepper::Stepper(Kind kind, const Model& model, const Compiled& compiled, const Feed& feed,
                 const Batch& first, std::string_view targets_name, Findings& findings)
    : model_(model),
      strategy_(model.strategy()),
      optimizer_(compiled.options.optimizer),
      trains_(kind == Kind::train),
      context_(Context().with_training(trains_)),
      custom_(trains_ ? compiled.options.train_step : compiled.options.test_step) {
  if (custom_) return;
  const Step rehearsal;
  const Tensors outputs = model(first.x, context_);
  const Objective& objective = objective_.emplace(model, compiled, outputs, first.y);
  objective.check(outputs, feed.all_targets.empty() ? first.y : feed.all_targets, targets_name,
                  findings);
  // The user's own losses and metrics, and the weights, can only be tried.
  if (findings.empty()) objective.measure(first, outputs, context_);
}

Results Stepper::step(const Batch& shard) const {
  if (!objective_) {
    const UserCodeScope user_code;
    return custom_(model_, shard, context_);
  }
  Results results = objective_->measure(shard, model_(shard.x, context_), context_);
  if (trains_) optimizer_.apply(grad(results["loss"], model_.trainable_variables()), context_);
  return results;
}

void Stepper::run(const DistributedBatch& batch, Scoreboard& scores) const {
  const std::function<void(std::size_t)> on_replica = [&](std::size_t replica) {
    scores.add(step(batch.parts()[replica]));
  };
  StrategyAccess::run(strategy_, {on_replica, &batch, !trains_});
}

Logs Stepper::run_pass(DistributedDataset::Iterator batch, Progress* progress) const {
  const Step apart;  // So that no tensor of the caller's loses its history.
  Scoreboard scores;
  for (; batch != std::default_sentinel; ++batch) {
    run(*batch, scores);
    if (progress != nullptr) progress->step([&] { return scores.logs(); });
  }
  return scores.logs();
}

}  // namespace candor::detail
