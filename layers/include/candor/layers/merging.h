#pragma once

#include "candor/layer.h"
#include "candor/ops/reduce.h"

// Each takes its inputs in braces: Add()({x, shortcut}).

namespace candor {

/// a + b + ..., value by value. Axes of size 1 broadcast, and an input with fewer axes gets such
/// axes after the batch.
struct Add : Layer {
  explicit Add(const LayerOptions& options = {}, Location where = Location::current());
};

/// a * b * ..., value by value, with shapes as in Add.
struct Multiply : Layer {
  explicit Multiply(const LayerOptions& options = {}, Location where = Location::current());
};

/// a - b, value by value, with shapes as in Add.
struct Subtract : Layer {
  explicit Subtract(const LayerOptions& options = {}, Location where = Location::current());
};

/// (a + b + ...) / n, value by value, with shapes as in Add.
struct Average : Layer {
  explicit Average(const LayerOptions& options = {}, Location where = Location::current());
};

/// max(a, b, ...), value by value, with shapes as in Add.
struct Maximum : Layer {
  explicit Maximum(const LayerOptions& options = {}, Location where = Location::current());
};

/// min(a, b, ...), value by value, with shapes as in Add.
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
