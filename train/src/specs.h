#pragma once

#include <optional>
#include <string>

#include "candor/losses.h"
#include "candor/metrics.h"
#include "replica/mirror.h"
#include "targets.h"

// What checks and the trainer know of a loss or a metric.

namespace candor::detail {

struct LossSpec {
  std::string name;
  Targets targets;
  PerExample function;
  bool from_logits = false;

  bool is_cross_entropy() const {
    return targets != Targets::anything && targets != Targets::values;
  }
};

struct MetricSpec {
  std::string name;
  Targets targets;
  PerExample function;  ///< Empty for "accuracy", until it is resolved.
  std::optional<std::size_t> output{};

  bool is_accuracy = false;
};

struct LossAccess {
  static const LossSpec& spec(const Loss& loss) { return *loss.spec_; }
};

struct MetricAccess {
  static const MetricSpec& spec(const Metric& metric) { return *metric.spec_; }
  /// Treats the metric as if it had been made in this scope.
  static void move_to(const Metric& metric, std::shared_ptr<Mirror> mirror);
};

/// `metric`, or if that is "accuracy" the kind that these shapes and this loss, if any, call for.
MetricSpec resolve(const MetricSpec& metric, const Shape& targets, const Shape& predictions,
                   const LossSpec* loss);

/// A resolved metric's score for each example. Fails if the shapes do not suit it.
Tensor scores_of(const MetricSpec& metric, const Tensor& y_true, const Tensor& y_pred);

}  // namespace candor::detail
