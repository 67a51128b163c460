#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "candor/ops/reduce.h"
#include "candor/tensor.h"

namespace candor {

namespace detail {
struct LossSpec;
struct LossAccess;
}  // namespace detail

/// Maps targets and predictions to one value for each example.
using PerExample = std::function<Tensor(const Tensor& y_true, const Tensor& y_pred)>;

/// One of the classes below, its name in snake case (or "mse", "mae", "mape", "msle", "bce" or
/// "kld"), or a PerExample function.
///
/// A built-in loss never broadcasts: it pairs (n) with (n, 1) row by row, and any other mismatch is
/// an error. It also checks that the labels and the last activation suit it.
class Loss {
 public:
  Loss(const char* name, Location where = Location::current());
  Loss(const std::string& name, Location where = Location::current()) : Loss(name.c_str(), where) {}

  template <class Function>
    requires(!std::is_base_of_v<Loss, Function> &&
             std::is_invocable_r_v<Tensor, Function, const Tensor&, const Tensor&>)
  Loss(Function function) : Loss(custom(std::move(function))) {}

  const std::string& name() const;

  /// The mean of per_example, each times its weight if there are any. The mean of no examples is 0.
  /// Positions that are masked, in the predictions or in the targets, are left out.
  /// On several replicas, give per_example to compute_average_loss instead.
  Tensor operator()(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight = {},
                    Location where = Location::current()) const;

  /// The predictions' shape without its last axis. It has their mask, and is 0 where that is false.
  Tensor per_example(const Tensor& y_true, const Tensor& y_pred,
                     Location where = Location::current()) const;

 protected:
  explicit Loss(detail::LossSpec spec);

 private:
  friend struct detail::LossAccess;
  static Loss custom(PerExample function);

  std::shared_ptr<const detail::LossSpec> spec_;
};

/// mean((y_true - y_pred)^2) along the last axis, for two tensors of one shape.
struct MeanSquaredError : Loss {
  MeanSquaredError();
};

/// mean(|y_true - y_pred|) along the last axis, for two tensors of one shape.
struct MeanAbsoluteError : Loss {
  MeanAbsoluteError();
};

/// 100 * mean(|y_true - y_pred| / max(|y_true|, 1e-7)).
struct MeanAbsolutePercentageError : Loss {
  MeanAbsolutePercentageError();
};

/// mean((log(1 + y_true) - log(1 + y_pred))^2), with both taken to be at least 1e-7.
struct MeanSquaredLogarithmicError : Loss {
  MeanSquaredLogarithmicError();
};

/// mean(log(cosh(y_pred - y_true))): half the square of a small error, and linear in a large one.
struct LogCosh : Loss {
  LogCosh();
};

/// mean(y_pred - y_true * log(y_pred + 1e-7)), for counts. The predictions are rates, from 0.
struct Poisson : Loss {
  Poisson();
};

/// -sum(y_true * y_pred) / (|y_true| * |y_pred|) along the last axis, for two tensors of one shape.
/// As a metric it is the cosine itself, as in Keras.
struct CosineSimilarity : Loss {
  CosineSimilarity();
};

/// mean(max(1 - y_true * y_pred, 0)), for targets of -1 and 1. A target of 0 counts as -1.
struct Hinge : Loss {
  Hinge();
};

/// mean(max(1 - y_true * y_pred, 0)^2), for targets as in Hinge.
struct SquaredHinge : Loss {
  SquaredHinge();
};

/// max(1 + the best wrong class's score - the right one's, 0), for one-hot targets.
struct CategoricalHinge : Loss {
  CategoricalHinge();
};

struct HuberOptions {
  double delta = 1;
};

/// Of each error e, e^2 / 2 up to `delta` and delta * (|e| - delta / 2) beyond, as a mean along the
/// last axis.
struct Huber : Loss {
  explicit Huber(const HuberOptions& options = {}, Location where = Location::current());
};

/// sum(y_true * log(y_true / y_pred)), with both clipped to [1e-7, 1].
struct KLDivergence : Loss {
  KLDivergence();
};

// Predictions that come straight from a softmax or a sigmoid are traced back to their logits, so
// the cross-entropies are exact and fused either way. Others are clipped to [1e-7, 1 - 1e-7].

struct CrossentropyOptions {
  bool from_logits = false;
  double label_smoothing = 0;
};

/// -mean(y_true * log(p) + (1 - y_true) * log(1 - p)) along the last axis. The targets are from 0
/// to 1, each judged on its own, in the shape of p.
struct BinaryCrossentropy : Loss {
  explicit BinaryCrossentropy(const CrossentropyOptions& options = {},
                              Location where = Location::current());
};

/// -sum(y_true * log(p)) along the last axis. Both are (..., classes), and the targets are one-hot,
/// or probabilities.
struct CategoricalCrossentropy : Loss {
  explicit CategoricalCrossentropy(const CrossentropyOptions& options = {},
                                   Location where = Location::current());
};

struct SparseCrossentropyOptions {
  bool from_logits = false;
  /// A label, such as -1 or 255, that counts neither in the mean loss nor in a compiled "accuracy".
  std::optional<int> ignore_class{};
};

/// -log(p[y_true]), for p of (..., classes) and targets of (...) that are class numbers, from 0.
struct SparseCategoricalCrossentropy : Loss {
  explicit SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options = {});
};

struct BinaryFocalOptions {
  bool apply_class_balancing = false;  ///< Weighs positives by alpha, and negatives by 1 - alpha.
  double alpha = 0.25;
  double gamma = 2;
  bool from_logits = false;
  double label_smoothing = 0;
};

/// BinaryCrossentropy with each term times (1 - p)^gamma, where p is the probability that was given
/// to the target. So examples that are already right count for little.
struct BinaryFocalCrossentropy : Loss {
  explicit BinaryFocalCrossentropy(const BinaryFocalOptions& options = {},
                                   Location where = Location::current());
};

/// One number for all classes, or one for each.
struct PerClass {
  std::vector<double> values;

  PerClass(double all);
  PerClass(std::initializer_list<double> each);
  PerClass(std::vector<double> each);
};

struct CategoricalFocalOptions {
  PerClass alpha = 0.25;
  double gamma = 2;
  bool from_logits = false;
  double label_smoothing = 0;
};

/// -sum(alpha * (1 - p)^gamma * y_true * log(p)) along the last axis, for one-hot targets.
struct CategoricalFocalCrossentropy : Loss {
  explicit CategoricalFocalCrossentropy(const CategoricalFocalOptions& options = {},
                                        Location where = Location::current());
};

// The next two measure how far probabilities overlap with targets from 0 to 1, as in segmentation.
// They add up true positives, false positives and false negatives over `axis`, and give a value for
// each place on the other axes. If they add up over the examples, as by default, sample weights go
// into those sums, and fit takes the sums over all replicas.

struct DiceOptions {
  Axes axis{};  ///< {1, 2, 3} judges each image on its own, and {0, 1, 2} each class.
};

/// 1 - 2 * sum(y_true * y_pred) / (sum(y_true) + sum(y_pred)).
struct Dice : Loss {
  explicit Dice(const DiceOptions& options = {}, Location where = Location::current());
};

struct TverskyOptions {
  double alpha = 0.5;  ///< The weight of false positives.
  double beta = 0.5;   ///< The weight of false negatives.
  Axes axis{};
};

/// 1 - TP / (TP + alpha * FP + beta * FN).
struct Tversky : Loss {
  explicit Tversky(const TverskyOptions& options = {}, Location where = Location::current());
};

/// Connectionist temporal classification: minus the log of the probability of the labels, summed
/// over every way to align them with the steps. The predictions are logits, (batch, steps,
/// classes), and class 0 is the blank. The targets are (batch, length) classes from 1, padded at
/// their end with 0. Steps that are masked are passed over.
struct CTC : Loss {
  CTC();
};

}  // namespace candor
