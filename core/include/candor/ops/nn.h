#pragma once

#include <cstdint>
#include <optional>

#include "candor/context.h"
#include "candor/image_size.h"
#include "candor/tensor.h"

// Channels come last. Sequences are (batch, steps, channels), images (batch, height, width,
// channels) and volumes (batch, depth, height, width, channels). Each op computes in float64 if
// an input is float64, and otherwise in float32.

namespace candor {

/// (..., m, k) x (..., k, n) gives (..., m, n). Leading axes broadcast, and a vector stands for a
/// row on the left or a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b, Location where = Location::current());

enum class Padding {
  valid,   ///< None.
  same,    ///< Enough for ceil(size / stride) outputs. An odd row or column goes at the end.
  causal,  ///< Only for Conv1D and conv1d: all at the start, so no output sees a later input.
};

struct ConvolutionOptions {
  Size2D strides = 1;
  Padding padding = Padding::valid;
  Size2D dilation_rate = 1;
  std::int64_t groups = 1;  ///< Each group of filters sees only its own group of channels.
};

/// `kernel` is (height, width, input channels / groups, filters).
Tensor conv2d(const Tensor& images, const Tensor& kernel, const ConvolutionOptions& options = {},
              Location where = Location::current());

/// The transpose of conv2d, which multiplies the height and width by the strides. `kernel` is
/// (height, width, filters, input channels).
Tensor conv2d_transpose(const Tensor& images, const Tensor& kernel,
                        const ConvolutionOptions& options = {},
                        Location where = Location::current());

/// ConvolutionOptions for sequences.
struct Convolution1DOptions {
  std::int64_t strides = 1;
  Padding padding = Padding::valid;
  std::int64_t dilation_rate = 1;
  std::int64_t groups = 1;
};

/// conv2d for sequences. `kernel` is (size, input channels / groups, filters).
Tensor conv1d(const Tensor& sequences, const Tensor& kernel,
              const Convolution1DOptions& options = {}, Location where = Location::current());

/// The transpose of conv1d, which multiplies the steps by the stride. `kernel` is (size, filters,
/// input channels).
Tensor conv1d_transpose(const Tensor& sequences, const Tensor& kernel,
                        const Convolution1DOptions& options = {},
                        Location where = Location::current());

/// ConvolutionOptions for volumes.
struct Convolution3DOptions {
  Size3D strides = 1;
  Padding padding = Padding::valid;
  Size3D dilation_rate = 1;
  std::int64_t groups = 1;
};

/// conv2d for volumes. `kernel` is (depth, height, width, input channels / groups, filters).
Tensor conv3d(const Tensor& volumes, const Tensor& kernel, const Convolution3DOptions& options = {},
              Location where = Location::current());

/// The transpose of conv3d, which multiplies the depth, height and width by the strides. `kernel`
/// is (depth, height, width, filters, input channels).
Tensor conv3d_transpose(const Tensor& volumes, const Tensor& kernel,
                        const Convolution3DOptions& options = {},
                        Location where = Location::current());

/// A Size2D that may be left out.
struct OptionalSize2D : std::optional<Size2D> {
  OptionalSize2D() = default;
  OptionalSize2D(Size2D size) : optional(size) {}
  OptionalSize2D(std::int64_t both) : optional(both) {}
  OptionalSize2D(std::int64_t rows, std::int64_t columns) : optional(Size2D(rows, columns)) {}
};

struct PoolingOptions {
  OptionalSize2D strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
};

/// On a tie the gradient goes to the first of the window's largest values.
Tensor max_pool2d(const Tensor& images, Size2D pool_size, const PoolingOptions& options = {},
                  Location where = Location::current());
/// Padding does not count toward the average.
Tensor average_pool2d(const Tensor& images, Size2D pool_size, const PoolingOptions& options = {},
                      Location where = Location::current());

/// PoolingOptions for sequences.
struct Pooling1DOptions {
  std::optional<std::int64_t> strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
};

/// max_pool2d and average_pool2d for sequences.
Tensor max_pool1d(const Tensor& sequences, std::int64_t pool_size,
                  const Pooling1DOptions& options = {}, Location where = Location::current());
Tensor average_pool1d(const Tensor& sequences, std::int64_t pool_size,
                      const Pooling1DOptions& options = {}, Location where = Location::current());

/// A Size3D that may be left out.
struct OptionalSize3D : std::optional<Size3D> {
  OptionalSize3D() = default;
  OptionalSize3D(Size3D size) : optional(size) {}
  OptionalSize3D(std::int64_t all) : optional(all) {}
  OptionalSize3D(std::int64_t planes, std::int64_t rows, std::int64_t columns)
      : optional(Size3D(planes, rows, columns)) {}
};

/// PoolingOptions for volumes.
struct Pooling3DOptions {
  OptionalSize3D strides{};  ///< The pool size by default.
  Padding padding = Padding::valid;
};

/// max_pool2d and average_pool2d for volumes.
Tensor max_pool3d(const Tensor& volumes, Size3D pool_size, const Pooling3DOptions& options = {},
                  Location where = Location::current());
Tensor average_pool3d(const Tensor& volumes, Size3D pool_size, const Pooling3DOptions& options = {},
                      Location where = Location::current());

enum class Interpolation { nearest, bilinear, bicubic };

/// Multiplies the height and width by `size`.
Tensor upsample2d(const Tensor& images, Size2D size,
                  Interpolation interpolation = Interpolation::nearest,
                  Location where = Location::current());

/// Repeats each step `size` times.
Tensor upsample1d(const Tensor& sequences, std::int64_t size, Location where = Location::current());

/// Multiplies the depth, height and width by `size`, by repeating each voxel.
Tensor upsample3d(const Tensor& volumes, Size3D size, Location where = Location::current());

/// (x - mean) / sqrt(variance + epsilon) * gamma + beta, with one value of each for each channel.
Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& gamma,
                  const Tensor& beta, double epsilon = 1e-3, Location where = Location::current());

/// What batch_norm_training gives: the output in the shape of x, and statistics of (channels).
struct Normalized {
  Tensor output;
  Tensor mean;
  Tensor variance;  ///< The population variance.
};

/// batch_norm with the statistics of `x` itself, over all axes but the last.
Normalized batch_norm_training(const Tensor& x, const Tensor& gamma, const Tensor& beta,
                               double epsilon = 1e-3, Location where = Location::current());

/// The same with the statistics of all the replicas' `x` together, and their exact gradient.
Normalized batch_norm_synchronized(const Tensor& x, const Tensor& gamma, const Tensor& beta,
                                   const Context& ctx, double epsilon = 1e-3,
                                   Location where = Location::current());

}  // namespace candor
