#pragma once

#include "candor/layer.h"

// Each takes its inputs in braces: Add()({x, shortcut}).

namespace candor {

/// The inputs have one rank, and axes of size 1 broadcast.
struct Add : Layer {
  explicit Add(const LayerOptions& options = {}, Location where = Location::current());
};

struct Multiply : Layer {
  explicit Multiply(const LayerOptions& options = {}, Location where = Location::current());
};

struct Concatenate : Layer {
  explicit Concatenate(int axis = -1, const LayerOptions& options = {},
                       Location where = Location::current());
};

}  // namespace candor
