#pragma once

#include <functional>

#include "candor/layer.h"

namespace candor {

/// A layer from a function with no weights. The function may take and return a Tensor or Tensors.
struct Lambda : Layer {
  explicit Lambda(std::function<Tensors(const Tensors&)> function, const LayerOptions& options = {},
                  Location where = Location::current());
};

}  // namespace candor
