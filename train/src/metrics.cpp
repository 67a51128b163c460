#include "candor/metrics.h"

#include "candor/ops.h"
#include "checks/checks.h"
#include "diagnostics/report.h"
#include "running_mean.h"
#include "specs.h"

namespace candor {

using namespace detail;

namespace {

MetricSpec accuracy(const char* name, Targets targets, PerExample is_right) {
  return {.name = name, .targets = targets, .function = std::move(is_right), .is_accuracy = true};
}

MetricSpec binary_accuracy(double threshold) {
  return accuracy("binary_accuracy", Targets::binary,
                  [=](const Tensor& y_true, const Tensor& y_pred) {
                    return mean((y_true > 0.5F) == (y_pred > threshold), -1);
                  });
}

MetricSpec categorical_accuracy() {
  return accuracy(
      "categorical_accuracy", Targets::distributions,
      [](const Tensor& y_true, const Tensor& y_pred) { return argmax(y_true) == argmax(y_pred); });
}

MetricSpec sparse_accuracy() {
  return accuracy(
      "sparse_categorical_accuracy", Targets::class_numbers,
      [](const Tensor& labels, const Tensor& y_pred) { return labels == argmax(y_pred); });
}

MetricSpec from_loss(const Loss& loss) {
  const LossSpec& spec = LossAccess::spec(loss);
  return {spec.name, spec.targets, spec.function};
}

MetricSpec metric_named(const char* name, Location where) {
  const OpScope scope("Metric", where);
  struct Entry {
    std::string_view name;
    MetricSpec (*make)();
  };
  static constexpr auto table = std::to_array<Entry>({
      {"accuracy", [] { return MetricSpec{{}, Targets::anything, nullptr}; }},
      {"binary_accuracy", [] { return binary_accuracy(0.5); }},
      {"categorical_accuracy", categorical_accuracy},
      {"sparse_categorical_accuracy", sparse_accuracy},
      {"mse", [] { return from_loss(MeanSquaredError()); }},
      {"mean_squared_error", [] { return from_loss(MeanSquaredError()); }},
      {"mae", [] { return from_loss(MeanAbsoluteError()); }},
      {"mean_absolute_error", [] { return from_loss(MeanAbsoluteError()); }},
  });
  MetricSpec spec = find_by_name("metric", name, table).make();
  spec.name = name;
  return spec;
}

}  // namespace

MetricSpec detail::resolve(const MetricSpec& metric, const Shape& targets, const Shape& predictions,
                           const LossSpec* loss) {
  if (metric.function) return metric;
  const bool binary_loss = loss != nullptr && loss->targets == Targets::binary;
  MetricSpec resolved = categorical_accuracy();
  if (binary_loss || predictions.rank() < 2 || predictions[-1] == 1) {
    resolved = binary_accuracy(binary_loss && loss->from_logits ? 0 : 0.5);
  } else if (shapes_suit(Targets::class_numbers, targets, predictions)) {
    resolved = sparse_accuracy();
  }
  resolved.name = metric.name;
  return resolved;
}

Tensor detail::scores_of(const MetricSpec& metric, const Tensor& y_true, const Tensor& y_pred) {
  Findings findings;
  check_target_shape({.targets = y_true, .predictions = y_pred}, metric.targets, metric.name,
                     findings);
  report(std::move(findings));
  return call_aligned(metric.function, metric.targets, y_true, y_pred);
}

Metric::Metric(MetricSpec spec)
    : spec_(std::make_shared<const MetricSpec>(std::move(spec))),
      mean_(std::make_shared<RunningMean>(spec_->name)) {}

Metric::Metric(const char* name, Location where) : Metric(metric_named(name, where)) {}

Metric::Metric(std::string name, PerExample score)
    : Metric(MetricSpec{std::move(name), Targets::anything, std::move(score)}) {}

Metric Metric::of_loss(const Loss& loss) { return Metric(from_loss(loss)); }

void MetricAccess::move_to(const Metric& metric, std::shared_ptr<Mirror> mirror) {
  metric.mean_->move_to(std::move(mirror));
}

const std::string& Metric::name() const { return spec_->name; }

Metric Metric::for_output(std::size_t index) const {
  MetricSpec tied = *spec_;
  tied.output = index;
  return Metric(std::move(tied));
}

void Metric::update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight,
                          Location where) const {
  const OpScope scope("update_state", where);
  const MetricSpec metric = resolve(*spec_, y_true.shape(), y_pred.shape(), nullptr);
  const Tensor scores = scores_of(metric, y_true, y_pred);
  if (scores.rank() > 0 || y_pred.rank() == 0 || sample_weight.defined()) {
    mean_->add(scores, sample_weight);
  } else {
    mean_->add_mean(scores, y_pred.shape()[0]);
  }
}

double Metric::result(Location where) const {
  const OpScope scope("result", where);
  return mean_->value();
}

void Metric::reset_state() const { mean_->reset(); }

BinaryAccuracy::BinaryAccuracy(const BinaryAccuracyOptions& options)
    : Metric(binary_accuracy(options.threshold)) {}
CategoricalAccuracy::CategoricalAccuracy() : Metric(categorical_accuracy()) {}
SparseCategoricalAccuracy::SparseCategoricalAccuracy() : Metric(sparse_accuracy()) {}

}  // namespace candor
