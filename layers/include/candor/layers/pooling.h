#pragma once

#include "candor/layer.h"
#include "candor/ops/nn.h"

namespace candor {

struct Pool2DOptions {
  OptionalSize2D strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
  std::string name{};
};

struct MaxPool2D : Layer {
  explicit MaxPool2D(Size2D pool_size = 2, const Pool2DOptions& options = {},
                     Location where = Location::current());
};

struct AveragePool2D : Layer {
  explicit AveragePool2D(Size2D pool_size = 2, const Pool2DOptions& options = {},
                         Location where = Location::current());
};

struct GlobalPoolOptions {
  bool keepdims = false;
  std::string name{};
};

/// From (batch, height, width, channels) to (batch, channels).
struct GlobalMaxPool2D : Layer {
  explicit GlobalMaxPool2D(const GlobalPoolOptions& options = {},
                           Location where = Location::current());
};

struct GlobalAveragePool2D : Layer {
  explicit GlobalAveragePool2D(const GlobalPoolOptions& options = {},
                               Location where = Location::current());
};

// Keras's longer names.
using MaxPooling2D = MaxPool2D;
using AveragePooling2D = AveragePool2D;
using GlobalMaxPooling2D = GlobalMaxPool2D;
using GlobalAveragePooling2D = GlobalAveragePool2D;

}  // namespace candor
