#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "candor/losses.h"

namespace candor {

namespace detail {
struct MetricSpec;
struct MetricAccess;
class RunningMean;
}  // namespace detail

/// Which way a metric is better.
enum class Mode { automatic, min, max };

/// The mean of a score over every example seen. Copies share the running total; fit keeps its own.
/// One that is made in a strategy's scope counts the examples of all the replicas.
class Metric {
 public:
  /// "accuracy", which picks one of the first three classes below from the shapes and the loss; the
  /// name in snake case of any that needs no argument; "rmse"; or the name of a loss.
  Metric(const char* name, Location where = Location::current());
  Metric(const std::string& name, Location where = Location::current())
      : Metric(name.c_str(), where) {}
  Metric(std::string name, PerExample score);
  /// A loss, logged under its own name.
  template <std::derived_from<Loss> L>
  Metric(const L& loss) : Metric(of_loss(loss)) {}

  const std::string& name() const;

  /// The same metric under another name, with a total of its own.
  [[nodiscard]] Metric named(std::string name) const;

  /// In compile, a metric applies to every output of the model unless it is tied to one.
  [[nodiscard]] Metric for_output(std::size_t index) const;
  [[nodiscard]] Metric for_output(std::string name) const;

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

struct StatefulMetricOptions {
  /// One batch's sums, as many each time. `weights` has the targets' shape: it holds the sample
  /// weights, or ones, and 0 where a position is masked.
  std::function<Tensor(const Tensor& y_true, const Tensor& y_pred, const Tensor& weights)> sums{};
  /// The metric, from those sums added up over batches and replicas, in row-major order.
  std::function<double(const std::vector<double>& totals)> result{};
  Mode better = Mode::automatic;  ///< For callbacks that monitor it.
};

/// A metric of your own that is no mean of a score, but a function of sums, as are all below from
/// RootMeanSquaredError on. Targets of shape (n) are paired with predictions of shape (n, 1).
struct StatefulMetric : Metric {
  StatefulMetric(std::string name, const StatefulMetricOptions& options,
                 Location where = Location::current());
};

struct ThresholdOptions {
  double threshold = 0.5;  ///< Use 0 for logits.
};

/// The share of values for which (y_pred > threshold) == y_true.
struct BinaryAccuracy : Metric {
  explicit BinaryAccuracy(const ThresholdOptions& options = {});
};

/// The share of rows for which argmax(y_pred) == argmax(y_true). Both are (..., classes).
struct CategoricalAccuracy : Metric {
  CategoricalAccuracy();
};

/// The share of rows for which argmax(y_pred) == y_true, a class number.
struct SparseCategoricalAccuracy : Metric {
  SparseCategoricalAccuracy();
};

struct TopKOptions {
  std::int64_t k = 5;
};

/// The share of rows in which fewer than k other classes score as high as the right one, so a tie
/// for place k is a miss. The scores are (..., classes), and the targets (...) class numbers.
struct SparseTopKCategoricalAccuracy : Metric {
  explicit SparseTopKCategoricalAccuracy(const TopKOptions& options = {},
                                         Location where = Location::current());
};

/// SparseTopKCategoricalAccuracy for one-hot targets. Both are (..., classes).
struct TopKCategoricalAccuracy : Metric {
  explicit TopKCategoricalAccuracy(const TopKOptions& options = {},
                                   Location where = Location::current());
};

/// sqrt(mean((y_true - y_pred)^2)), with the mean over all the values seen.
struct RootMeanSquaredError : Metric {
  RootMeanSquaredError();
};

enum class ClassAggregation { uniform_average, variance_weighted_average };

struct R2ScoreOptions {
  ClassAggregation class_aggregation = ClassAggregation::uniform_average;  ///< Of several columns.
  std::int64_t num_regressors = 0;  ///< The number of features, for the adjusted score.
};

/// 1 - mean((y_true - y_pred)^2) / variance(y_true), for each column of (batch, columns).
struct R2Score : Metric {
  explicit R2Score(const R2ScoreOptions& options = {}, Location where = Location::current());
};

// From here to RecallAtPrecision, each value of the predictions is one decision, and any target but
// 0 is a positive.

/// TP: how many positives are predicted above the threshold.
struct TruePositives : Metric {
  explicit TruePositives(const ThresholdOptions& options = {});
};

/// FP: how many negatives are predicted above the threshold.
struct FalsePositives : Metric {
  explicit FalsePositives(const ThresholdOptions& options = {});
};

/// TN: how many negatives are not predicted above the threshold.
struct TrueNegatives : Metric {
  explicit TrueNegatives(const ThresholdOptions& options = {});
};

/// FN: how many positives are not predicted above the threshold.
struct FalseNegatives : Metric {
  explicit FalseNegatives(const ThresholdOptions& options = {});
};

/// TP / (TP + FP).
struct Precision : Metric {
  explicit Precision(const ThresholdOptions& options = {});
};

/// TP / (TP + FN), which is also called sensitivity.
struct Recall : Metric {
  explicit Recall(const ThresholdOptions& options = {});
};

/// True against false positive rate, or precision against recall.
enum class AUCCurve { roc, pr };

struct AUCOptions {
  std::int64_t num_thresholds = 200;  ///< Evenly spaced from 0 to 1.
  bool from_logits = false;
  AUCCurve curve = AUCCurve::roc;
  bool multi_label = false;  ///< The mean of the areas of the columns, and not one area for all.
};

/// The area under TP / (TP + FN) against FP / (FP + TN), or under precision against recall, for
/// targets and scores of one shape. It is NaN with no positives, and for ROC with no negatives.
struct AUC : Metric {
  explicit AUC(const AUCOptions& options = {}, Location where = Location::current());
};

struct OperatingPointOptions {
  std::int64_t num_thresholds = 200;       ///< Evenly spaced from 0 to 1.
  std::optional<std::int64_t> class_id{};  ///< Counts only this column.
};

// Each of these four is the best value of its first rate, among the thresholds at which the second
// is at least as given. They take probabilities.

/// The best TP / (TP + FN) for a given TN / (TN + FP).
struct SensitivityAtSpecificity : Metric {
  explicit SensitivityAtSpecificity(double specificity, const OperatingPointOptions& options = {},
                                    Location where = Location::current());
};

/// The best TN / (TN + FP) for a given TP / (TP + FN).
struct SpecificityAtSensitivity : Metric {
  explicit SpecificityAtSensitivity(double sensitivity, const OperatingPointOptions& options = {},
                                    Location where = Location::current());
};

/// The best TP / (TP + FP) for a given TP / (TP + FN).
struct PrecisionAtRecall : Metric {
  explicit PrecisionAtRecall(double recall, const OperatingPointOptions& options = {},
                             Location where = Location::current());
};

/// The best TP / (TP + FN) for a given TP / (TP + FP).
struct RecallAtPrecision : Metric {
  explicit RecallAtPrecision(double precision, const OperatingPointOptions& options = {},
                             Location where = Location::current());
};

/// How one score is made of those of the classes.
enum class ClassAverage {
  macro,     ///< Their mean.
  micro,     ///< The score of all decisions together.
  weighted,  ///< Their mean, weighted by each class's number of examples.
};

struct F1ScoreOptions {
  ClassAverage average = ClassAverage::macro;
  /// Predicts every class above it. By default the largest of a row is predicted, and a single
  /// column turns at 0.5.
  std::optional<double> threshold{};
};

/// 2 * precision * recall / (precision + recall). The predictions are (..., classes), and the
/// targets are one-hot, multi-hot or class numbers.
struct F1Score : Metric {
  explicit F1Score(const F1ScoreOptions& options = {});
};

struct FBetaScoreOptions {
  ClassAverage average = ClassAverage::macro;
  double beta = 1;
  std::optional<double> threshold{};
};

/// (1 + beta^2) * precision * recall / (beta^2 * precision + recall), with shapes as in F1Score.
struct FBetaScore : Metric {
  explicit FBetaScore(const FBetaScoreOptions& options = {}, Location where = Location::current());
};

struct IoUOptions {
  std::optional<int> ignore_class{};  ///< A target that does not count, such as 255.
  bool sparse_y_true = true;          ///< False for one-hot targets.
  bool sparse_y_pred = true;          ///< False for a score for each class, as a model gives.
};

/// Intersection over union, TP / (TP + FP + FN), as the mean over those of `target_class_ids` that
/// have been a target or a prediction.
struct IoU : Metric {
  IoU(std::int64_t num_classes, const std::vector<int>& target_class_ids,
      const IoUOptions& options = {}, Location where = Location::current());
};

/// The mean of TP / (TP + FP + FN) over all classes: see IoU.
struct MeanIoU : Metric {
  explicit MeanIoU(std::int64_t num_classes, const IoUOptions& options = {},
                   Location where = Location::current());
};

struct OneHotIoUOptions {
  std::optional<int> ignore_class{};
};

/// IoU for one-hot targets and a score for each class, both (..., classes).
struct OneHotIoU : Metric {
  OneHotIoU(std::int64_t num_classes, const std::vector<int>& target_class_ids,
            const OneHotIoUOptions& options = {}, Location where = Location::current());
};

/// OneHotIoU over all classes.
struct OneHotMeanIoU : Metric {
  explicit OneHotMeanIoU(std::int64_t num_classes, const OneHotIoUOptions& options = {},
                         Location where = Location::current());
};

struct BinaryIoUOptions {
  std::vector<int> target_class_ids{0, 1};  ///< {1} for the foreground alone.
  double threshold = 0.5;                   ///< From here on, a prediction is of class 1.
};

/// IoU for targets of 0 and 1, and scores of the same shape.
struct BinaryIoU : Metric {
  explicit BinaryIoU(const BinaryIoUOptions& options = {}, Location where = Location::current());
};

}  // namespace candor
