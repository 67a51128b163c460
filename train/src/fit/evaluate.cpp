#include <mutex>
#include <ostream>

#include "base/output.h"
#include "base/report.h"
#include "checks/batch_order.h"
#include "checks/check_runner.h"
#include "checks/fit_rules.h"
#include "checks/recall.h"
#include "checks/replicas.h"
#include "fit/stepper.h"
#include "layer_state.h"
#include "model/experience.h"
#include "model/model_call.h"
#include "provisional_build.h"
#include "rows.h"
#include "runtime/step.h"
#include "runtime/tensor_data.h"
#include "strategy_access.h"

namespace candor {

using namespace detail;

namespace {

constexpr std::string_view role = "the data";

void check_data(const Model& model, const Feed& feed, const DistributedBatch& first, DataScan& scan,
                Findings& findings) {
  const Experience& experience = ModelAccess::experience(model);
  scan.start(feed, first.whole(), findings);
  scan.compare_with(experience.trained_on, findings);
  check_stable_split(experience.training_cut, feed.batches, "this data", findings);
  check_prepared_alike(experience.data, first.whole(), "this data", findings);
}

Logs evaluate_feed(const Model& model, const Compiled& compiled, const Feed& feed, int verbose) {
  refuse_inside_run("evaluate");
  const Strategy strategy = model.strategy();
  const std::optional<std::int64_t> steps = require_end(feed.batches, role);
  std::ostream stream = output();
  Progress progress(stream, Progress::style_for(verbose, strategy.is_chief()), "evaluate", steps);
  const DistributedDataset::Iterator first =
      StrategyAccess::distribute(strategy, feed.batches).begin();
  ProvisionalBuild build(model);
  Stepper stepper({role}, model, compiled);
  const DistributedBatch& batch = first_batch(first, role);
  CheckRunner checks;
  checks.run([&](Findings& findings) { check_data(model, feed, batch, stepper.scan(), findings); });
  checks.run([&](Findings& findings) {
    check_unseen(ModelAccess::experience(model).data, feed, "this data", findings);
  });
  if (!compiled.options.test_step) {
    checks.run([&](Findings& findings) { stepper.dry_run(feed, batch, findings); });
  }
  deliver(checks.findings());
  compare_workers(model, compiled, "evaluate",
                  "runs " + (steps ? count_of(*steps, "step") : "all its data"));
  build.keep();
  Logs logs = stepper.run_pass(first, &progress);
  progress.finish(logs);
  return logs;
}

/// A replica that asks for predictions makes them by itself.
Strategy predicting_strategy(const Model& model) {
  return thread_state.replica != nullptr ? Strategy() : model.strategy();
}

/// Forgets what the model has assigned, but for the states of its stateful layers.
void keep_only_states(const Model& model) {
  std::vector<std::pair<Variable, Tensor>> states;
  LayerAccess::state(model).for_each_layer([&](const LayerState& layer) {
    for (const Variable& state : layer.carried_states) states.emplace_back(state, state.value());
  });
  Step::current().abandon();
  for (const auto& [state, value] : states) Step::current().stage(state, value);
}

/// No tensor of the caller's loses its history.
Tensors predict_batch(const Model& model, const Strategy& strategy, const DistributedBatch& batch) {
  const Context inference = Context().with_training(false);
  const Step apart;
  if (thread_state.replica != nullptr) return materialize(model(batch.whole().x, inference));
  std::vector<Tensors> outputs(batch.parts().size());
  const std::function<void(std::size_t)> on_replica = [&](std::size_t replica) {
    outputs[replica] = model(batch.parts()[replica].x, inference);
    keep_only_states(model);
  };
  StrategyAccess::run(strategy, {on_replica, &batch, true});
  if (strategy.num_replicas() == 1) return materialize(outputs.front());
  return materialize(strategy.gather(PerReplica<Tensors>(std::move(outputs))));
}

/// A model's first call builds it, so threads that predict at once have to wait for that one.
std::unique_lock<std::recursive_mutex> lock_if_first_call(const Model& model) {
  static std::recursive_mutex& first_calls = *new std::recursive_mutex;
  if (thread_state.replica != nullptr) return {};  // Replicas take turns anyway.
  std::unique_lock lock(first_calls);
  if (!LayerAccess::state(model).output_shapes.empty()) lock.unlock();
  return lock;
}

void require_joinable(const Shape& first, const Shape& later) {
  if (first.rank() == 0 || later.rank() == 0 || first.without(0) == later.without(0)) return;
  fail({.code = "ragged-batch",
        .message = fmt::format("the result is {} for the first batch, but {} for a later one, so "
                               "they cannot be joined",
                               first, later),
        .fix = "call predict on each batch, or crop or pad the data to one size"});
}

Tensors predict_batches(const Model& model, const Feed& feed) {
  require_end(feed.batches, role);
  const Strategy strategy = predicting_strategy(model);
  DataScan scan(model, nullptr, false, role);
  std::int64_t number = 0;
  std::vector<std::vector<Tensor>> parts;
  for (const DistributedBatch& batch : StrategyAccess::distribute(strategy, feed.batches)) {
    std::unique_lock<std::recursive_mutex> building;
    if (number == 0) {
      building = lock_if_first_call(model);
      Findings findings;
      check_data(model, feed, batch, scan, findings);
      check_order_for_predict(feed.batches, findings);
      report(std::move(findings));
    }
    scan.pass(batch.whole(), number++);
    const Tensors outputs = predict_batch(model, strategy, batch);
    parts.resize(outputs.count());
    for (std::size_t i = 0; i < outputs.count(); ++i) {
      parts[i].push_back(outputs[i]);
      require_joinable(parts[i].front().shape(), outputs[i].shape());
    }
  }
  Tensors joined;
  for (const std::vector<Tensor>& output : parts) joined.push_back(join_rows(output));
  return joined;
}

}  // namespace

Logs Model::evaluate(const Tensors& x, const Tensors& y, const EvaluateOptions& options,
                     Location where) const {
  return call_on_workers({*this, "evaluate", where}, [&] {
    check_whole_inputs(*this, x);
    const Feed feed = feed_of_rows({x, y, options.sample_weight}, options.batch_size, false, role);
    return evaluate_feed(*this, Compiled(compiled()), feed, options.verbose);
  });
}

Logs Model::evaluate(const Dataset& batches, const EvaluateOptions& options, Location where) const {
  return call_on_workers({*this, "evaluate", where}, [&] {
    refuse_for_dataset("batch_size", options.batch_size.has_value(), "call batch on the dataset");
    refuse_for_dataset("sample_weight", options.sample_weight.defined(),
                       "make the dataset with the weights");
    return evaluate_feed(*this, Compiled(compiled()), feed_of_dataset(batches, *this, role),
                         options.verbose);
  });
}

Tensors Model::predict(const Tensors& x, const PredictOptions& options, Location where) const {
  return call_on_workers({*this, "predict", where}, [&] {
    check_whole_inputs(*this, x);
    if (count_rows({x}, role) == 0) {
      const auto building = lock_if_first_call(*this);
      const Strategy where_to_run = predicting_strategy(*this);
      return predict_batch(*this, where_to_run, where_to_run.distribute(Batch{x}));
    }
    return predict_batches(*this, feed_of_rows({x}, options.batch_size, false, role));
  });
}

Tensors Model::predict(const Dataset& batches, Location where) const {
  return call_on_workers({*this, "predict", where}, [&] {
    return predict_batches(*this, feed_of_dataset(batches, *this, role));
  });
}

}  // namespace candor
