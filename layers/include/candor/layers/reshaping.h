#pragma once

#include "candor/layer.h"
#include "candor/ops/array.h"
#include "candor/ops/nn.h"

namespace candor {

/// From (batch, ...) to (batch, features).
struct Flatten : Layer {
  explicit Flatten(const LayerOptions& options = {}, Location where = Location::current());
};

/// From (batch, ...) to (batch, target_shape...), with the values in their order. One size may be
/// -1.
struct Reshape : Layer {
  explicit Reshape(const Shape& target_shape, const LayerOptions& options = {},
                   Location where = Location::current());
};

/// Lists the axes of each example, counted from 1, in their new order: Permute({2, 1}) turns
/// (batch, steps, features) into (batch, features, steps).
struct Permute : Layer {
  explicit Permute(const std::vector<int>& dims, const LayerOptions& options = {},
                   Location where = Location::current());
};

/// Returns its input, as a placeholder or to give a tensor a name.
struct Identity : Layer {
  explicit Identity(const LayerOptions& options = {}, Location where = Location::current());
};

/// Repeats each step of (batch, steps, channels) `size` times.
struct UpSampling1D : Layer {
  explicit UpSampling1D(std::int64_t size = 2, const LayerOptions& options = {},
                        Location where = Location::current());
};

/// Repeats each voxel of (batch, depth, height, width, channels) `size` times.
struct UpSampling3D : Layer {
  explicit UpSampling3D(Size3D size = 2, const LayerOptions& options = {},
                        Location where = Location::current());
};

struct UpSampling2DOptions {
  Interpolation interpolation = Interpolation::nearest;
  std::string name{};
};

/// Enlarges (batch, height, width, channels) to (batch, size * height, size * width, channels).
struct UpSampling2D : Layer {
  explicit UpSampling2D(Size2D size = 2, const UpSampling2DOptions& options = {},
                        Location where = Location::current());
};

/// Rows and columns on each side of an image: `2`, `{rows, columns}` or
/// `{{top, bottom}, {left, right}}`.
struct Border {
  Margin rows;
  Margin columns;

  Border(std::int64_t all) : rows{all, all}, columns{all, all} {}
  Border(std::int64_t height, std::int64_t width) : rows{height, height}, columns{width, width} {}
  Border(Margin top_and_bottom, Margin left_and_right)
      : rows(top_and_bottom), columns(left_and_right) {}
};

/// Removes rows and columns from the sides of (batch, height, width, channels).
struct Cropping2D : Layer {
  explicit Cropping2D(Border cropping, const LayerOptions& options = {},
                      Location where = Location::current());
};

/// Adds rows and columns of zeros around (batch, height, width, channels).
struct ZeroPadding2D : Layer {
  explicit ZeroPadding2D(Border padding = 1, const LayerOptions& options = {},
                         Location where = Location::current());
};

/// Steps at each end of a sequence: `2` or `{first, last}`.
struct Border1D {
  Margin steps;

  Border1D(std::int64_t both) : steps{both, both} {}
  Border1D(std::int64_t first, std::int64_t last) : steps{first, last} {}
};

/// Removes steps from the ends of (batch, steps, channels).
struct Cropping1D : Layer {
  explicit Cropping1D(Border1D cropping = 1, const LayerOptions& options = {},
                      Location where = Location::current());
};

/// Adds steps of zeros at the ends of (batch, steps, channels).
struct ZeroPadding1D : Layer {
  explicit ZeroPadding1D(Border1D padding = 1, const LayerOptions& options = {},
                         Location where = Location::current());
};

/// Voxels on each side of a volume: `2`, `{planes, rows, columns}` or `{{front, back}, {top,
/// bottom}, {left, right}}`.
struct Border3D {
  Margin planes;
  Margin rows;
  Margin columns;

  Border3D(std::int64_t all) : Border3D(all, all, all) {}
  Border3D(std::int64_t depth, std::int64_t height, std::int64_t width)
      : planes{depth, depth}, rows{height, height}, columns{width, width} {}
  Border3D(Margin front_and_back, Margin top_and_bottom, Margin left_and_right)
      : planes(front_and_back), rows(top_and_bottom), columns(left_and_right) {}
};

/// Removes voxels from the sides of (batch, depth, height, width, channels).
struct Cropping3D : Layer {
  explicit Cropping3D(const Border3D& cropping = 1, const LayerOptions& options = {},
                      Location where = Location::current());
};

/// Adds voxels of zeros around (batch, depth, height, width, channels).
struct ZeroPadding3D : Layer {
  explicit ZeroPadding3D(const Border3D& padding = 1, const LayerOptions& options = {},
                         Location where = Location::current());
};

}  // namespace candor
