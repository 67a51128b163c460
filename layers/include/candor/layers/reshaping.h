#pragma once

#include "candor/layer.h"
#include "candor/ops/array.h"
#include "candor/ops/nn.h"

namespace candor {

/// From (batch, ...) to (batch, features).
struct Flatten : Layer {
  explicit Flatten(const LayerOptions& options = {}, Location where = Location::current());
};

/// `target_shape` leaves out the batch axis. One size may be -1.
struct Reshape : Layer {
  explicit Reshape(const Shape& target_shape, const LayerOptions& options = {},
                   Location where = Location::current());
};

struct UpSampling2DOptions {
  Interpolation interpolation = Interpolation::nearest;
  std::string name{};
};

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

struct Cropping2D : Layer {
  explicit Cropping2D(Border cropping, const LayerOptions& options = {},
                      Location where = Location::current());
};

struct ZeroPadding2D : Layer {
  explicit ZeroPadding2D(Border padding = 1, const LayerOptions& options = {},
                         Location where = Location::current());
};

}  // namespace candor
