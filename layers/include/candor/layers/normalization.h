#pragma once

#include "candor/layer.h"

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
};

/// Normalizes each channel (the last axis): by the batch's statistics in training, and by their
/// moving averages in inference or when frozen. Weights: gamma, beta, moving_mean, moving_variance.
struct BatchNorm : Layer {
  explicit BatchNorm(const BatchNormOptions& options = {}, Location where = Location::current());
};
using BatchNormalization = BatchNorm;

/// (x - mean) / sqrt(variance), with fixed statistics for each channel (the last axis). It warns if
/// the first batch is plainly on another scale, as when pixels have been divided by 255 already.
struct Normalization : Layer {
  Normalization(const std::vector<double>& mean, const std::vector<double>& variance,
                const LayerOptions& options = {}, Location where = Location::current());
};

/// x * scale + offset, in float32.
struct Rescaling : Layer {
  explicit Rescaling(double scale, double offset = 0, const LayerOptions& options = {},
                     Location where = Location::current());
};

}  // namespace candor
