#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "candor/layer.h"
#include "candor/ops/reduce.h"

namespace candor {

struct BatchNormOptions {
  /// moving = momentum * moving + (1 - momentum) * batch. PyTorch's momentum is 1 minus this.
  double momentum = 0.99;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = Zeros();
  Initializer gamma_initializer = Ones();
  Regularizer beta_regularizer{};
  Regularizer gamma_regularizer{};
  /// Normalize by the statistics of the global batch, and not by those of each replica's own rows.
  bool synchronized = false;
  bool trainable = true;
  std::string name{};
  Constraint beta_constraint{};
  Constraint gamma_constraint{};
};

/// gamma * (x - mean) / sqrt(variance + epsilon) + beta, for each channel of
/// (batch, ..., channels). The statistics are the batch's in training, and their moving averages in
/// inference or when frozen.
/// Weights: gamma, beta, moving_mean, moving_variance.
struct BatchNorm : Layer {
  explicit BatchNorm(const BatchNormOptions& options = {}, Location where = Location::current());
};
using BatchNormalization = BatchNorm;

struct LayerNormOptions {
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = Zeros();
  Initializer gamma_initializer = Ones();
  Regularizer beta_regularizer{};
  Regularizer gamma_regularizer{};
  bool trainable = true;
  std::string name{};
  Constraint beta_constraint{};
  Constraint gamma_constraint{};
  Axes axis = -1;  ///< One, or several as in {1, 2}.
};

/// gamma * (x - mean) / sqrt(variance + epsilon) + beta, with each example's own statistics over
/// `axis`. The shape stays.
/// Weights: gamma and beta, with the sizes of those axes.
struct LayerNorm : Layer {
  explicit LayerNorm(const LayerNormOptions& options = {}, Location where = Location::current());
};
using LayerNormalization = LayerNorm;

struct GroupNormOptions {
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = Zeros();
  Initializer gamma_initializer = Ones();
  Regularizer beta_regularizer{};
  Regularizer gamma_regularizer{};
  bool trainable = true;
  std::string name{};
  Constraint beta_constraint{};
  Constraint gamma_constraint{};
};

/// gamma * (x - mean) / sqrt(variance + epsilon) + beta on (batch, ..., channels). It splits the
/// channels into `groups`, and takes the statistics of each group of each example over all its real
/// positions. With -1, each channel is a group: that is instance normalization.
/// Weights: gamma and beta (channels).
struct GroupNorm : Layer {
  explicit GroupNorm(std::int64_t groups = 32, const GroupNormOptions& options = {},
                     Location where = Location::current());
};
using GroupNormalization = GroupNorm;

/// x / sqrt(sum(x^2)) over `axis`. Zeros stay zeros.
struct UnitNormalization : Layer {
  explicit UnitNormalization(const Axes& axis = -1, const LayerOptions& options = {},
                             Location where = Location::current());
};

struct RMSNormOptions {
  double epsilon = 1e-6;
  bool trainable = true;
  std::string name{};
};

/// x / sqrt(mean(x^2) + epsilon) * scale, over the last axis. Weights: scale (features).
struct RMSNorm : Layer {
  explicit RMSNorm(const RMSNormOptions& options = {}, Location where = Location::current());
};
using RMSNormalization = RMSNorm;

struct NormalizationOptions {
  /// One of each for each feature, in place of adapt. The layer then has no weights, and warns if
  /// its first batch is plainly on another scale, as when pixels have been divided by 255 already.
  std::vector<double> mean{};
  std::vector<double> variance{};
  bool invert = false;  ///< Undo the normalization instead.
  std::string name{};
};

/// (x - mean) / sqrt(variance) for each feature (the last axis), with statistics that training does
/// not change. A feature with no variance is only centred. Weights: mean, variance and count.
class Normalization : public Layer {
 public:
  explicit Normalization(const NormalizationOptions& options = {},
                         Location where = Location::current());

  /// Sets the statistics to those of the training inputs.
  void adapt(const Tensor& x, Location where = Location::current()) const;

  /// The same for the `x` of a batched Dataset, in one pass.
  template <class Batches>
    requires requires(const Batches& batches) { batches.begin()->x; }
  void adapt(const Batches& batches, Location where = Location::current()) const {
    auto batch = batches.begin();
    bool started = false;
    adapt_to(
        [&] {
          if (std::exchange(started, true)) ++batch;
          return batch == batches.end() ? Tensor() : batch->x[0];
        },
        where);
  }

 private:
  /// `next` gives an undefined tensor after the last.
  void adapt_to(const std::function<Tensor()>& next, Location where) const;
};

/// x * scale + offset, in float32, for any shape.
struct Rescaling : Layer {
  explicit Rescaling(double scale, double offset = 0, const LayerOptions& options = {},
                     Location where = Location::current());
  /// Each list has a number for each channel (the last axis), or one for all.
  Rescaling(const std::vector<double>& scale, const std::vector<double>& offset,
            const LayerOptions& options = {}, Location where = Location::current());
};

}  // namespace candor
