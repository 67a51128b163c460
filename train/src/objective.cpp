#include "objective.h"

#include <algorithm>
#include <set>

#include "candor/ops.h"
#include "diagnostics/report.h"
#include "layer_state.h"

namespace candor::detail {
namespace {

/// The names of the layers that made the outputs, or numbers if those would not tell them apart.
std::vector<std::string> names_of(const Model& model, std::size_t outputs) {
  std::vector<std::string> names = LayerAccess::state(model).output_names;
  if (std::set(names.begin(), names.end()).size() == outputs) return names;
  names.clear();
  while (names.size() < outputs) names.push_back(fmt::format("output_{}", names.size()));
  return names;
}

void require_one_each(std::size_t given, std::string_view what, std::size_t outputs) {
  if (given == outputs) return;
  fail({.code = "output-count",
        .message = fmt::format("the model has {}, but there {} {}", count_of(outputs, "output"),
                               given == 1 ? "is" : "are", count_of(given, what)),
        .fix = fmt::format("give one {} for each output, in braces and in their order", what)});
}

}  // namespace

Objective::Objective(const Model& model, const Compiled& compiled, const Tensors& outputs,
                     const Tensors& targets)
    : model_(model) {
  const CompileOptions& options = compiled.options;
  const std::size_t count = outputs.count();
  if (options.loss.each.size() != 1) {
    require_one_each(options.loss.each.size(), "loss function", count);
  }
  if (!options.loss_weights.empty()) {
    require_one_each(options.loss_weights.size(), "loss weight", count);
  }
  const std::vector<std::string> names = names_of(model, count);
  for (std::size_t i = 0; i < count; ++i) {
    outputs_.push_back({names[i], compiled.loss_for(i),
                        options.loss_weights.empty() ? 1 : options.loss_weights[i]});
  }
  check_counts(outputs, targets);
  for (const Metric& metric : options.metrics) {
    const MetricSpec& spec = MetricAccess::spec(metric);
    if (spec.output.value_or(0) >= count) {
      reject_argument(fmt::format("the output of the metric '{}'", spec.name),
                      fmt::format("below {}", count), static_cast<double>(spec.output.value_or(0)));
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (spec.output.value_or(i) != i) continue;
      Output& output = outputs_[i];
      if (spec.name == "loss" || std::ranges::any_of(output.metrics, [&](const Scored& other) {
            return other.metric.name == spec.name;
          })) {
        fail({.code = "duplicate-name",
              .message = fmt::format("two results would both be logged as '{}'", spec.name),
              .fix = "give each metric its own name"});
      }
      output.metrics.push_back(
          {resolve(spec, targets[i].shape(), outputs[i].shape(), &LossAccess::spec(output.loss))});
    }
  }
}

void Objective::check_counts(const Tensors& outputs, const Tensors& targets) const {
  require_one_each(outputs.count(), "tensor returned", outputs_.size());
  require_one_each(targets.count(), "target tensor", outputs_.size());
}

void Objective::check(const Tensors& outputs, const Tensors& targets, std::string_view targets_name,
                      Findings& findings) const {
  check_counts(outputs, targets);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const std::string name =
        outputs_.size() == 1 ? "the model" : fmt::format("output '{}'", outputs_[i].name);
    const Comparison c{targets[i], outputs[i], true, targets_name, name};
    const LossSpec& loss = LossAccess::spec(outputs_[i].loss);
    check_loss(c, loss, findings);
    const bool loss_fits = shapes_suit(loss.targets, c.target_shape(), c.prediction_shape());
    for (const auto& [metric, mean] : outputs_[i].metrics) {
      if (loss_fits) check_target_shape(c, metric.targets, metric.name, findings);
      check_accuracy(c, metric, loss, findings);
    }
  }
}

Tensor Objective::measure(const Batch& batch, const Tensors& predictions) {
  check_counts(predictions, batch.y);
  const auto rows = static_cast<double>(batch.x[0].shape()[0]);
  Tensor total = penalties_of(model_);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    Output& output = outputs_[i];
    Tensor loss = output.loss(batch.y[i], predictions[i], batch.sample_weight);
    if (outputs_.size() > 1) output.mean.add_mean(loss, rows);
    if (output.weight != 1) loss *= output.weight;
    total = total.defined() ? total + loss : loss;
    for (auto& [metric, mean] : output.metrics) {
      mean.add(scores_of(metric, batch.y[i], predictions[i]));
    }
  }
  loss_.add_mean(total, rows);
  return total;
}

Logs Objective::logs() {
  Logs logs;
  logs.entry("loss") = loss_.value();
  for (Output& output : outputs_) {
    const std::string prefix = outputs_.size() > 1 ? output.name + "_" : "";
    if (outputs_.size() > 1) logs.entry(prefix + "loss") = output.mean.value();
    for (auto& [metric, mean] : output.metrics) logs.entry(prefix + metric.name) = mean.value();
  }
  return logs;
}

void Objective::reset() {
  loss_ = {};
  for (Output& output : outputs_) {
    output.mean = {};
    for (Scored& scored : output.metrics) scored.mean = {};
  }
}

}  // namespace candor::detail
