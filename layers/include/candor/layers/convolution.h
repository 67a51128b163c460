#pragma once

#include "candor/layers/activation.h"
#include "candor/ops/nn.h"

namespace candor {

template <class Size>
struct BasicConvOptions {
  Size strides = 1;
  Padding padding = Padding::valid;
  Size dilation_rate = 1;
  std::int64_t groups = 1;
  ActivationFunction activation{};
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Regularizer activity_regularizer{};
  Constraint kernel_constraint{};
  Constraint bias_constraint{};
};
using Conv2DOptions = BasicConvOptions<Size2D>;
using Conv3DOptions = BasicConvOptions<Size3D>;

/// activation(conv2d(x, kernel) + bias), from (batch, height, width, channels) to
/// (batch, rows, columns, filters). A side of n becomes (n - dilation_rate * (kernel size - 1) - 1)
/// / strides + 1, rounded down, or with Padding::same n / strides, rounded up.
/// Weights: kernel (kernel height, kernel width, channels / groups, filters) and bias (filters).
struct Conv2D : Layer {
  Conv2D(std::int64_t filters, Size2D kernel_size, const Conv2DOptions& options = {},
         Location where = Location::current());
};

/// activation(conv3d(x, kernel) + bias), from (batch, depth, height, width, channels) to
/// (batch, planes, rows, columns, filters), with sides as in Conv2D.
/// Weights: kernel (kernel depth, height, width, channels / groups, filters) and bias (filters).
struct Conv3D : Layer {
  Conv3D(std::int64_t filters, Size3D kernel_size, const Conv3DOptions& options = {},
         Location where = Location::current());
};

struct Conv1DOptions {
  std::int64_t strides = 1;
  Padding padding = Padding::valid;
  std::int64_t dilation_rate = 1;
  ActivationFunction activation{};
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Regularizer activity_regularizer{};
  Constraint kernel_constraint{};
  Constraint bias_constraint{};
  std::int64_t groups = 1;
};

/// activation(conv1d(x, kernel) + bias), from (batch, steps, channels) to
/// (batch, windows, filters), with as many windows as Conv2D has rows.
/// Weights: kernel (kernel size, channels / groups, filters) and bias (filters).
struct Conv1D : Layer {
  Conv1D(std::int64_t filters, std::int64_t kernel_size, const Conv1DOptions& options = {},
         Location where = Location::current());
};

template <class Size>
struct BasicConvTransposeOptions {
  Size strides = 1;
  Padding padding = Padding::valid;
  Size dilation_rate = 1;
  ActivationFunction activation{};
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Regularizer activity_regularizer{};
  Constraint kernel_constraint{};
  Constraint bias_constraint{};
};
using Conv1DTransposeOptions = BasicConvTransposeOptions<std::int64_t>;
using Conv2DTransposeOptions = BasicConvTransposeOptions<Size2D>;
using Conv3DTransposeOptions = BasicConvTransposeOptions<Size3D>;

/// A learned upsampling: activation(conv2d_transpose(x, kernel) + bias), from
/// (batch, height, width, channels) to (batch, rows, columns, filters). With Padding::same, a side
/// of n becomes n * strides.
/// Weights: kernel (kernel height, kernel width, filters, channels) and bias (filters).
struct Conv2DTranspose : Layer {
  Conv2DTranspose(std::int64_t filters, Size2D kernel_size,
                  const Conv2DTransposeOptions& options = {}, Location where = Location::current());
};

/// Conv2DTranspose along one axis, from (batch, steps, channels) to (batch, new steps, filters).
/// Weights: kernel (kernel size, filters, channels) and bias.
struct Conv1DTranspose : Layer {
  Conv1DTranspose(std::int64_t filters, std::int64_t kernel_size,
                  const Conv1DTransposeOptions& options = {}, Location where = Location::current());
};

/// Conv2DTranspose along three axes, from (batch, depth, height, width, channels) to
/// (batch, planes, rows, columns, filters).
/// Weights: kernel (kernel depth, height, width, filters, channels) and bias (filters).
struct Conv3DTranspose : Layer {
  Conv3DTranspose(std::int64_t filters, Size3D kernel_size,
                  const Conv3DTransposeOptions& options = {}, Location where = Location::current());
};

template <class Size>
struct BasicDepthwiseConvOptions {
  Size strides = 1;
  Padding padding = Padding::valid;
  std::int64_t depth_multiplier = 1;
  Size dilation_rate = 1;
  ActivationFunction activation{};
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Regularizer activity_regularizer{};
  Constraint kernel_constraint{};
  Constraint bias_constraint{};
};
using DepthwiseConv1DOptions = BasicDepthwiseConvOptions<std::int64_t>;
using DepthwiseConv2DOptions = BasicDepthwiseConvOptions<Size2D>;

/// A Conv2D that gives each channel `depth_multiplier` filters of its own, from
/// (batch, height, width, channels) to (batch, rows, columns, channels x multiplier).
/// Weights: kernel (kernel height, kernel width, channels, multiplier) and bias
/// (channels x multiplier).
struct DepthwiseConv2D : Layer {
  explicit DepthwiseConv2D(Size2D kernel_size, const DepthwiseConv2DOptions& options = {},
                           Location where = Location::current());
};

/// DepthwiseConv2D along one axis, from (batch, steps, channels) to
/// (batch, windows, channels x multiplier).
/// Weights: kernel (kernel size, channels, multiplier) and bias (channels x multiplier).
struct DepthwiseConv1D : Layer {
  explicit DepthwiseConv1D(std::int64_t kernel_size, const DepthwiseConv1DOptions& options = {},
                           Location where = Location::current());
};

template <class Size>
struct BasicSeparableConvOptions {
  Size strides = 1;
  Padding padding = Padding::valid;
  Size dilation_rate = 1;
  std::int64_t depth_multiplier = 1;
  ActivationFunction activation{};
  bool use_bias = true;
  Initializer depthwise_initializer = GlorotUniform();
  Initializer pointwise_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer depthwise_regularizer{};
  Regularizer pointwise_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Regularizer activity_regularizer{};
  Constraint depthwise_constraint{};
  Constraint pointwise_constraint{};
  Constraint bias_constraint{};
};
using SeparableConv1DOptions = BasicSeparableConvOptions<std::int64_t>;
using SeparableConv2DOptions = BasicSeparableConvOptions<Size2D>;

/// A depthwise convolution, and then one of size 1 that mixes the channels, from
/// (batch, height, width, channels) to (batch, rows, columns, filters).
/// Weights: depthwise_kernel (kernel height, kernel width, channels, multiplier), pointwise_kernel
/// (1, 1, channels x multiplier, filters) and bias (filters).
struct SeparableConv2D : Layer {
  SeparableConv2D(std::int64_t filters, Size2D kernel_size,
                  const SeparableConv2DOptions& options = {}, Location where = Location::current());
};

/// SeparableConv2D along one axis, from (batch, steps, channels) to (batch, windows, filters). Each
/// kernel has one axis less.
struct SeparableConv1D : Layer {
  SeparableConv1D(std::int64_t filters, std::int64_t kernel_size,
                  const SeparableConv1DOptions& options = {}, Location where = Location::current());
};

}  // namespace candor
