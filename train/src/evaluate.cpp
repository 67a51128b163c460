#include <iostream>

#include "diagnostics/report.h"
#include "loops.h"
#include "provisional_build.h"
#include "rows.h"
#include "step.h"
#include "tensor_data.h"

namespace candor {

using namespace detail;

namespace {

constexpr std::string_view role = "the data";

Context inference() { return Context().with_training(false); }

Logs evaluate_feed(const Model& model, const Compiled& compiled, const Feed& feed, int verbose) {
  const std::int64_t steps = require_end(feed.batches, role);
  Progress progress(std::cout, Progress::style_for(verbose), "evaluate", steps);
  const Dataset::Iterator first = feed.batches.begin();
  ProvisionalBuild build(model);
  Findings findings;
  Objective objective =
      rehearse(model, compiled, feed, *first, inference(), "the targets", findings);
  report(std::move(findings));
  build.keep();
  Logs logs = run_inference(objective, first, &progress);
  progress.finish(logs);
  return logs;
}

/// Nothing that the model assigns is kept, and no tensor of the caller's loses its history.
Tensors predict_batch(const Model& model, const Tensors& x) {
  const Step step;
  return materialize(model(x, inference()));
}

Tensors predict_batches(const Model& model, const Dataset& batches) {
  require_end(batches, role);
  std::vector<std::vector<Tensor>> parts;
  for (const Batch& batch : batches) {
    const Tensors outputs = predict_batch(model, batch.x);
    parts.resize(outputs.count());
    for (std::size_t i = 0; i < outputs.count(); ++i) parts[i].push_back(outputs[i]);
  }
  Tensors joined;
  for (const std::vector<Tensor>& output : parts) joined.push_back(join_rows(output));
  return joined;
}

}  // namespace

Objective detail::rehearse(const Model& model, const Compiled& compiled, const Feed& feed,
                           const Batch& first, const Context& ctx, std::string_view targets_name,
                           Findings& findings) {
  const Step rehearsal;
  count_rows(first, "a batch");
  const Tensors outputs = model(first.x, ctx);
  Objective objective(model, compiled, outputs, first.y);
  objective.check(outputs, feed.all_targets.empty() ? first.y : feed.all_targets, targets_name,
                  findings);
  if (findings.empty()) {  // The user's own losses and metrics, and the weights, can only be tried.
    objective.measure(first, outputs);
    objective.reset();
  }
  return objective;
}

Logs detail::run_inference(Objective& objective, Dataset::Iterator batch, Progress* progress) {
  Step step;
  objective.reset();
  for (; batch != std::default_sentinel; ++batch) {
    objective.measure(*batch, inference());
    step.end();
    if (progress != nullptr) progress->step([&] { return objective.logs(); });
  }
  return objective.logs();
}

Logs Model::evaluate(const Tensors& x, const Tensors& y, const EvaluateOptions& options,
                     Location where) const {
  const EntryScope scope("evaluate", where);
  check_whole_inputs(*this, x);
  const Feed feed = feed_of_rows({x, y, options.sample_weight}, options.batch_size, false, role);
  return evaluate_feed(*this, compiled(), feed, options.verbose);
}

Logs Model::evaluate(const Dataset& batches, const EvaluateOptions& options, Location where) const {
  const EntryScope scope("evaluate", where);
  refuse_for_dataset("batch_size", options.batch_size.has_value(), "call batch on the dataset");
  refuse_for_dataset("sample_weight", options.sample_weight.defined(),
                     "make the dataset with the weights");
  return evaluate_feed(*this, compiled(), feed_of_dataset(batches, *this, role), options.verbose);
}

Tensors Model::predict(const Tensors& x, const PredictOptions& options, Location where) const {
  const EntryScope scope("predict", where);
  check_whole_inputs(*this, x);
  if (count_rows({x}, role) == 0) return predict_batch(*this, x);
  return predict_batches(*this, feed_of_rows({x}, options.batch_size, false, role).batches);
}

Tensors Model::predict(const Dataset& batches, Location where) const {
  const EntryScope scope("predict", where);
  return predict_batches(*this, feed_of_dataset(batches, *this, role).batches);
}

}  // namespace candor
