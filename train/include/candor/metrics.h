#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>

#include "candor/losses.h"

namespace candor {

namespace detail {
struct MetricSpec;
struct MetricAccess;
class RunningMean;
}  // namespace detail

/// The mean of a score over every example seen. Copies share the running total; fit keeps its own.
/// One that is made in a strategy's scope counts the examples of all the replicas.
class Metric {
 public:
  /// "accuracy", which picks one of the three classes below from the shapes and the loss; the name
  /// of one of them in snake case; or "mse" or "mae", or their long forms.
  Metric(const char* name, Location where = Location::current());
  Metric(const std::string& name, Location where = Location::current())
      : Metric(name.c_str(), where) {}
  Metric(std::string name, PerExample score);
  /// A loss, logged under its own name.
  template <std::derived_from<Loss> L>
  Metric(const L& loss) : Metric(of_loss(loss)) {}

  const std::string& name() const;

  /// In compile, a metric applies to every output of the model unless it is tied to one.
  [[nodiscard]] Metric for_output(std::size_t index) const;

  /// Adds a batch. Nothing is computed until the step ends or result() is read.
  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight = {},
                    Location where = Location::current()) const;
  double result(Location where = Location::current()) const;
  void reset_state() const;

 protected:
  explicit Metric(detail::MetricSpec spec);

 private:
  friend struct detail::MetricAccess;
  static Metric of_loss(const Loss& loss);

  std::shared_ptr<const detail::MetricSpec> spec_;
  std::shared_ptr<detail::RunningMean> mean_;
};

struct BinaryAccuracyOptions {
  double threshold = 0.5;  ///< Use 0 for logits.
};

struct BinaryAccuracy : Metric {
  explicit BinaryAccuracy(const BinaryAccuracyOptions& options = {});
};

struct CategoricalAccuracy : Metric {
  CategoricalAccuracy();
};

struct SparseCategoricalAccuracy : Metric {
  SparseCategoricalAccuracy();
};

}  // namespace candor
