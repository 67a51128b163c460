#include "candor/losses.h"

#include "candor/ops.h"
#include "checks/checks.h"
#include "diagnostics/report.h"
#include "graph/facts.h"
#include "ops/internal.h"
#include "specs.h"

namespace candor {

using namespace detail;

namespace {

constexpr double tiny = 1e-7;

Tensor clipped(const Tensor& probabilities) { return clip(probabilities, tiny, 1 - tiny); }

Tensor smoothed(const Tensor& targets, double smoothing, std::int64_t classes) {
  return smoothing == 0 ? targets
                        : targets * (1 - smoothing) + smoothing / static_cast<double>(classes);
}

LossSpec binary(CrossentropyOptions options, Location where) {
  const OpScope scope("BinaryCrossentropy", where);
  require_fraction("label_smoothing", options.label_smoothing);
  const auto function = [=](const Tensor& y_true, const Tensor& y_pred) {
    const Tensor targets = smoothed(y_true, options.label_smoothing, 2);
    const Tensor logits = options.from_logits ? y_pred : logits_of_sigmoid(y_pred);
    if (logits.defined()) return mean(softplus(logits) - logits * targets, -1);
    const Tensor p = clipped(y_pred);
    return -mean(targets * log(p) + (1.0F - targets) * log(1.0F - p), -1);
  };
  return {"binary_crossentropy", Targets::binary, function, options.from_logits};
}

LossSpec categorical(CrossentropyOptions options, Location where) {
  const OpScope scope("CategoricalCrossentropy", where);
  require_fraction("label_smoothing", options.label_smoothing);
  const auto function = [=](const Tensor& y_true, const Tensor& y_pred) {
    const Tensor targets = smoothed(y_true, options.label_smoothing, y_pred.shape()[-1]);
    const Tensor logits = options.from_logits ? y_pred : logits_of_softmax(y_pred);
    if (logits.defined()) return softmax_cross_entropy(logits, targets);
    return -sum(targets * log(clipped(y_pred / sum(y_pred, -1, {.keepdims = true}))), -1);
  };
  return {"categorical_crossentropy", Targets::distributions, function, options.from_logits};
}

LossSpec sparse(SparseCrossentropyOptions options) {
  const auto function = [=](const Tensor& labels, const Tensor& y_pred) {
    const Tensor logits = options.from_logits ? y_pred : logits_of_softmax(y_pred);
    return softmax_cross_entropy(logits.defined() ? logits : log(clipped(y_pred)), labels);
  };
  return {"sparse_categorical_crossentropy", Targets::class_numbers, function, options.from_logits};
}

template <class Kind>
Loss make() {
  return Kind();
}

Loss loss_named(const char* name, Location where) {
  const OpScope scope("Loss", where);
  struct Entry {
    std::string_view name;
    Loss (*make)();
  };
  static constexpr auto table = std::to_array<Entry>({
      {"mse", make<MeanSquaredError>},
      {"mean_squared_error", make<MeanSquaredError>},
      {"mae", make<MeanAbsoluteError>},
      {"mean_absolute_error", make<MeanAbsoluteError>},
      {"binary_crossentropy", make<BinaryCrossentropy>},
      {"categorical_crossentropy", make<CategoricalCrossentropy>},
      {"sparse_categorical_crossentropy", make<SparseCategoricalCrossentropy>},
  });
  return find_by_name("loss", name, table).make();
}

}  // namespace

Loss::Loss(LossSpec spec) : spec_(std::make_shared<const LossSpec>(std::move(spec))) {}
Loss::Loss(const char* name, Location where) : Loss(loss_named(name, where)) {}

Loss Loss::custom(PerExample function) {
  return Loss(LossSpec{"custom_loss", Targets::anything, std::move(function)});
}

const std::string& Loss::name() const { return spec_->name; }

Tensor Loss::per_example(const Tensor& y_true, const Tensor& y_pred, Location where) const {
  const OpScope scope("loss", where);
  Findings findings;
  check_loss({.targets = y_true, .predictions = y_pred}, *spec_, findings);
  report(std::move(findings));
  return call_aligned(spec_->function, spec_->targets, y_true, y_pred);
}

Tensor Loss::operator()(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight,
                        Location where) const {
  const OpScope scope("loss", where);
  const Tensor values = weighted(per_example(y_true, y_pred), sample_weight);
  return values.shape().elements() > 0 ? mean(values) : sum(values);
}

MeanSquaredError::MeanSquaredError()
    : Loss(LossSpec{"mean_squared_error", Targets::values,
                    [](const Tensor& y_true, const Tensor& y_pred) {
                      return mean(square(y_pred - y_true), -1);
                    }}) {}

MeanAbsoluteError::MeanAbsoluteError()
    : Loss(LossSpec{"mean_absolute_error", Targets::values,
                    [](const Tensor& y_true, const Tensor& y_pred) {
                      return mean(abs(y_pred - y_true), -1);
                    }}) {}

BinaryCrossentropy::BinaryCrossentropy(const CrossentropyOptions& options, Location where)
    : Loss(binary(options, where)) {}

CategoricalCrossentropy::CategoricalCrossentropy(const CrossentropyOptions& options, Location where)
    : Loss(categorical(options, where)) {}

SparseCategoricalCrossentropy::SparseCategoricalCrossentropy(
    const SparseCrossentropyOptions& options)
    : Loss(sparse(options)) {}

}  // namespace candor
