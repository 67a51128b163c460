#include "stepper.h"

#include "class_weight.h"
#include "diagnostics/report.h"
#include "step.h"
#include "strategy_access.h"

namespace candor::detail {

Stepper::Stepper(Purpose purpose, const Model& model, const Compiled& compiled, const Feed& feed,
                 const Batch& first, Findings& findings)
    : model_(model),
      strategy_(model.strategy()),
      compiled_(compiled),
      purpose_(std::move(purpose)),
      context_(Context().with_training(purpose_.trains)) {
  if (purpose_.trains ? compiled.options.train_step : compiled.options.test_step) return;
  const Step rehearsal;
  const Tensors outputs = model(first.x, context_);
  const Objective& objective = objective_.emplace(model, compiled, outputs, first.y);
  objective.check(outputs, feed.all_targets.empty() ? first.y : feed.all_targets,
                  purpose_.targets_name, findings);
  check_class_weights(purpose_.class_weight, outputs);
  keys_ = objective.keys();
  // The user's own losses and metrics, and the weights, can only be tried.
  if (findings.empty()) {
    objective.measure(with_class_weights(first, purpose_.class_weight, compiled_), outputs,
                      context_);
  }
}

Results Stepper::step(const Batch& rows) const {
  const CompileOptions& options = compiled_.options;
  const Batch shard = with_class_weights(rows, purpose_.class_weight, compiled_);
  if (!objective_) {
    const UserCodeScope user_code;
    return (purpose_.trains ? options.train_step : options.test_step)(model_, shard, context_);
  }
  Results results = objective_->measure(shard, model_(shard.x, context_), context_);
  if (purpose_.trains) {
    options.optimizer.apply(grad(results["loss"], model_.trainable_variables()), context_);
  }
  return results;
}

void Stepper::run(const DistributedBatch& batch, Scoreboard& scores) const {
  const std::function<void(std::size_t)> on_replica = [&](std::size_t replica) {
    scores.add(step(batch.parts()[replica]));
  };
  StrategyAccess::run(strategy_, {on_replica, &batch, !purpose_.trains});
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
