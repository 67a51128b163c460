#pragma once

#include <vector>

#include "candor/layer.h"

// Layers that disturb their input in training, and return it as it is in inference.

namespace candor {

struct DropoutOptions {
  Seed seed{};  ///< Gives the layer a stream of its own. Each call still draws a new mask.
  std::string name{};
  /// The shape of the mask, with the batch axis. It broadcasts, and Shape::any is the input's size:
  /// {Shape::any, 1, 1, 1} drops whole images. By default it is the input's shape.
  std::vector<std::int64_t> noise_shape{};
};

/// In training, 0 with probability `rate` and otherwise x / (1 - rate), for any shape.
struct Dropout : Layer {
  explicit Dropout(double rate, const DropoutOptions& options = {},
                   Location where = Location::current());
};

/// Dropout after "selu". It sets values to the lowest that selu gives, and then scales and shifts
/// all, so that a mean of 0 and a variance of 1 are kept. The shape stays.
struct AlphaDropout : Layer {
  explicit AlphaDropout(double rate, const DropoutOptions& options = {},
                        Location where = Location::current());
};

struct NoiseOptions {
  Seed seed{};  ///< Gives the layer a stream of its own.
  std::string name{};
};

/// Dropout of whole channels of (batch, steps, channels).
struct SpatialDropout1D : Layer {
  explicit SpatialDropout1D(double rate, const NoiseOptions& options = {},
                            Location where = Location::current());
};

/// Dropout of whole channels of (batch, height, width, channels).
struct SpatialDropout2D : Layer {
  explicit SpatialDropout2D(double rate, const NoiseOptions& options = {},
                            Location where = Location::current());
};

/// Dropout of whole channels of (batch, depth, height, width, channels).
struct SpatialDropout3D : Layer {
  explicit SpatialDropout3D(double rate, const NoiseOptions& options = {},
                            Location where = Location::current());
};

/// In training, x * normal(1, sqrt(rate / (1 - rate))), for any shape.
struct GaussianDropout : Layer {
  explicit GaussianDropout(double rate, const NoiseOptions& options = {},
                           Location where = Location::current());
};

/// In training, x + normal(0, stddev), for any shape.
struct GaussianNoise : Layer {
  explicit GaussianNoise(double stddev, const NoiseOptions& options = {},
                         Location where = Location::current());
};

}  // namespace candor
