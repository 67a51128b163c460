#include "checks/experiments/experiments.h"

#include <algorithm>
#include <array>
#include <exception>

namespace candor::detail {
namespace {

/// Roughly, in multiply-adds. To move a value through memory takes as long as many of those.
double cost_of(const Node& node) {
  const auto size = [](const NodePtr& x) { return static_cast<double>(x->shape.elements()); };
  const auto width = [](const NodePtr& x) {
    return static_cast<double>(std::max<std::int64_t>(x->shape[-1], 1));
  };
  const Nodes& in = node.inputs;
  if (in.empty() || node.op() == Op::view) return 0;
  const auto results = static_cast<double>(node.shape.elements());
  double cost = 32 * std::max(results, size(in[0]) * (node.op() == Op::gather ? 0 : 1));
  if (node.op() == Op::matmul) cost += results * width(in[0]);
  if (node.op() == Op::conv) cost += results * size(in[1]) / width(in[1]);
  if (node.op() == Op::conv_input_grad) cost += size(in[0]) * size(in[1]) / width(in[1]);
  if (node.op() == Op::attention) cost += 2 * size(in[0]) * static_cast<double>(in[1]->shape[1]);
  if (node.op() == Op::recurrence) cost += size(in[0]) * width(in[0]);
  return cost;
}

/// As many as take a few milliseconds. A costly model gets a batch if the run is long beside that.
std::int64_t affordable_rows(const FitFacts& fit) {
  constexpr double brief = 1e8;
  constexpr double share_of_run = 0.01;
  const Walk walk = walk_from({&node_of(fit.gradients->loss()), 1}, all_inputs);
  double cost = 1;
  for (int i = 0; i < walk.size(); ++i) cost += cost_of(*walk[i]);
  const auto batch = static_cast<double>(fit.first.x[0].shape()[0]);
  const double run =
      batch * static_cast<double>(fit.steps.value_or(100)) * static_cast<double>(fit.epochs());
  const double least = std::min(batch, std::max(3.0, share_of_run * run));
  return static_cast<std::int64_t>(std::min(256.0, std::max(least, batch * brief / cost)));
}

/// Even if every code is silenced, so that a module that counts its calls ends the same either way.
std::span<const Experiment> shared_trials() {
  static constexpr std::array<Experiment, 2> trials{
      [](Lab& lab, Findings& /*findings*/) { lab.training(); },
      [](Lab& lab, Findings& /*findings*/) { lab.inference(); }};
  return trials;
}

}  // namespace

void run_experiments(Lab& lab, Findings& findings) {
  Findings heard;
  const WarningCollector collector(&heard);
  for (const std::span<const Experiment> kin :
       {shared_trials(), structure_experiments(), sequence_experiments(), number_experiments(),
        handicap_experiments()}) {
    for (const Experiment experiment : kin) {
      try {
        experiment(lab, findings);
      } catch (const Error& error) {
        if (error.code() == "made-in-call") throw;  // Any second call would fail so.
      } catch (const std::exception&) {
        continue;  // A model may take only whole batches, say. A real fault, the run will meet.
      }
    }
  }
  // Any other warning is the run's to give, for its own batches.
  std::ranges::copy_if(heard, std::back_inserter(findings), [](const Diagnostic& warning) {
    return warning.code == "random-inference";
  });
}

void run_experiments(const FitFacts& fit, const Objective& objective, Findings& findings) {
  const std::int64_t count =
      is_stateful(fit.model) ? fit.first.x[0].shape()[0] : affordable_rows(fit);
  Lab lab(fit.model, objective, fit.data, sample_of(fit.data.training, fit.first, count));
  run_experiments(lab, findings);
}

}  // namespace candor::detail
