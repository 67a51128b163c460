#pragma once

#include "candor/layer.h"

namespace candor {

struct DropoutOptions {
  Seed seed{};  ///< Gives the layer a stream of its own. Each call still draws a new mask.
  std::string name{};
};

/// In training, zeroes each value with probability `rate` and scales up the rest to keep the mean.
struct Dropout : Layer {
  explicit Dropout(double rate, const DropoutOptions& options = {},
                   Location where = Location::current());
};

}  // namespace candor
