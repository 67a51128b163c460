#pragma once

#include "candor/layer.h"
#include "candor/ops/reduce.h"

// Each takes its inputs in braces: Add()({x, shortcut}).

namespace candor {

/// The sum of the inputs, value by value. Axes of size 1 broadcast, and an input with fewer axes
/// gets such axes after the batch. The next five do the same.
struct Add : Layer {
  explicit Add(const LayerOptions& options = {}, Location where = Location::current());
};

/// The product of the inputs, value by value.
struct Multiply : Layer {
  explicit Multiply(const LayerOptions& options = {}, Location where = Location::current());
};

/// The first of two inputs minus the second.
struct Subtract : Layer {
  explicit Subtract(const LayerOptions& options = {}, Location where = Location::current());
};

/// The mean of the inputs, value by value.
struct Average : Layer {
  explicit Average(const LayerOptions& options = {}, Location where = Location::current());
};

/// The largest of the inputs, value by value.
struct Maximum : Layer {
  explicit Maximum(const LayerOptions& options = {}, Location where = Location::current());
};

/// The smallest of the inputs, value by value.
struct Minimum : Layer {
  explicit Minimum(const LayerOptions& options = {}, Location where = Location::current());
};

/// Joins the inputs along `axis`: (batch, m) and (batch, n) give (batch, m + n).
struct Concatenate : Layer {
  explicit Concatenate(int axis = -1, const LayerOptions& options = {},
                       Location where = Location::current());
};

struct DotOptions {
  bool normalize = false;  ///< Scale both to length 1 along their axes first, which gives cosines.
  std::string name{};
};

/// For each example, sums the products of two inputs along an axis of each; one number names both.
/// The other axes follow in order: with `{1, 1}`, (batch, k, m) and (batch, k, n) give (batch, m,
/// n). Two vectors give (batch, 1).
struct Dot : Layer {
  explicit Dot(const Axes& axes, const DotOptions& options = {},
               Location where = Location::current());
};

}  // namespace candor
