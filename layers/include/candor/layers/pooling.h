#pragma once

#include <optional>

#include "candor/layer.h"
#include "candor/ops/nn.h"

namespace candor {

struct Pool2DOptions {
  OptionalSize2D strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
  std::string name{};
};

/// The largest value of each channel in each window of (batch, height, width, channels). An axis of
/// n becomes (n - pool_size) / strides + 1, rounded down, or with Padding::same n / strides,
/// rounded up.
struct MaxPool2D : Layer {
  explicit MaxPool2D(Size2D pool_size = 2, const Pool2DOptions& options = {},
                     Location where = Location::current());
};

/// The mean of each channel in each window of (batch, height, width, channels), in which padding
/// does not count. The sides become as in MaxPool2D.
struct AveragePool2D : Layer {
  explicit AveragePool2D(Size2D pool_size = 2, const Pool2DOptions& options = {},
                         Location where = Location::current());
};

struct Pool1DOptions {
  std::optional<std::int64_t> strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
  std::string name{};
};

/// The largest value of each channel in each window of steps, from (batch, time, channels) to
/// (batch, windows, channels). Masked steps are left out, and the result has a mask of its own.
struct MaxPool1D : Layer {
  explicit MaxPool1D(std::int64_t pool_size = 2, const Pool1DOptions& options = {},
                     Location where = Location::current());
};

/// The mean of each channel in each window of real steps, from (batch, time, channels) to
/// (batch, windows, channels).
struct AveragePool1D : Layer {
  explicit AveragePool1D(std::int64_t pool_size = 2, const Pool1DOptions& options = {},
                         Location where = Location::current());
};

struct Pool3DOptions {
  OptionalSize3D strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
  std::string name{};
};

/// The largest value of each channel in each window of (batch, depth, height, width, channels). The
/// sides become as in MaxPool2D.
struct MaxPool3D : Layer {
  explicit MaxPool3D(Size3D pool_size = 2, const Pool3DOptions& options = {},
                     Location where = Location::current());
};

/// The mean of each channel in each window of (batch, depth, height, width, channels). The sides
/// become as in MaxPool2D.
struct AveragePool3D : Layer {
  explicit AveragePool3D(Size3D pool_size = 2, const Pool3DOptions& options = {},
                         Location where = Location::current());
};

/// Averages (batch, height, width, channels) of any size down to `output_size`. Of m rows made from
/// n, row i is the mean of those from floor(i n / m) up to ceil((i + 1) n / m), and so for the
/// columns.
struct AdaptiveAveragePool2D : Layer {
  explicit AdaptiveAveragePool2D(Size2D output_size, const LayerOptions& options = {},
                                 Location where = Location::current());
};

struct GlobalPoolOptions {
  bool keepdims = false;
  std::string name{};
};

/// The largest value of each channel, from (batch, height, width, channels) to (batch, channels).
struct GlobalMaxPool2D : Layer {
  explicit GlobalMaxPool2D(const GlobalPoolOptions& options = {},
                           Location where = Location::current());
};

/// The mean of each channel, from (batch, height, width, channels) to (batch, channels).
struct GlobalAveragePool2D : Layer {
  explicit GlobalAveragePool2D(const GlobalPoolOptions& options = {},
                               Location where = Location::current());
};

/// The largest value of each channel over the real steps, from (batch, time, channels) to (batch,
/// channels). A sequence that is all padding gives zeros.
struct GlobalMaxPool1D : Layer {
  explicit GlobalMaxPool1D(const GlobalPoolOptions& options = {},
                           Location where = Location::current());
};

/// The mean of each channel over the real steps, from (batch, time, channels) to (batch, channels).
struct GlobalAveragePool1D : Layer {
  explicit GlobalAveragePool1D(const GlobalPoolOptions& options = {},
                               Location where = Location::current());
};

/// The largest value of each channel, from (batch, depth, height, width, channels) to (batch,
/// channels).
struct GlobalMaxPool3D : Layer {
  explicit GlobalMaxPool3D(const GlobalPoolOptions& options = {},
                           Location where = Location::current());
};

/// The mean of each channel, from (batch, depth, height, width, channels) to (batch, channels).
struct GlobalAveragePool3D : Layer {
  explicit GlobalAveragePool3D(const GlobalPoolOptions& options = {},
                               Location where = Location::current());
};

// Keras's longer names.
using MaxPooling1D = MaxPool1D;
using AveragePooling1D = AveragePool1D;
using GlobalMaxPooling1D = GlobalMaxPool1D;
using GlobalAveragePooling1D = GlobalAveragePool1D;
using MaxPooling2D = MaxPool2D;
using AveragePooling2D = AveragePool2D;
using GlobalMaxPooling2D = GlobalMaxPool2D;
using GlobalAveragePooling2D = GlobalAveragePool2D;
using AdaptiveAveragePooling2D = AdaptiveAveragePool2D;
using MaxPooling3D = MaxPool3D;
using AveragePooling3D = AveragePool3D;
using GlobalMaxPooling3D = GlobalMaxPool3D;
using GlobalAveragePooling3D = GlobalAveragePool3D;

}  // namespace candor
