#pragma once

#include "candor/layers/activation.h"
#include "candor/ops/nn.h"

namespace candor {

struct Conv2DOptions {
  Size2D strides = 1;
  Padding padding = Padding::valid;
  Size2D dilation_rate = 1;
  ActivationFunction activation{};
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
};

/// activation(conv2d(x, kernel) + bias), on (batch, height, width, channels).
/// Weights: kernel (kernel height, kernel width, channels, filters) and bias (filters).
struct Conv2D : Layer {
  Conv2D(std::int64_t filters, Size2D kernel_size, const Conv2DOptions& options = {},
         Location where = Location::current());
};

}  // namespace candor
