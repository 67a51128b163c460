#pragma once

#include "candor/layer.h"
#include "candor/ops/image.h"

// Both give float images of (batch, height, width, channels). Given {images, masks}, they give
// both, and the masks keep their dtype and their classes.

namespace candor {

struct ResizingOptions {
  Interpolation interpolation = Interpolation::bilinear;
  bool crop_to_aspect_ratio = false;
  bool pad_to_aspect_ratio = false;
  double fill_value = 0;  ///< The border of a mask is 0.
  bool antialias = false;
  std::string name{};
};

/// Stretches images of any size to (batch, height, width, channels): see resize.
struct Resizing : Layer {
  Resizing(std::int64_t height, std::int64_t width, const ResizingOptions& options = {},
           Location where = Location::current());
};

/// The window in the middle of each image, as (batch, height, width, channels). Of an image that is
/// too small for it, the largest central window of its proportions is resized.
struct CenterCrop : Layer {
  CenterCrop(std::int64_t height, std::int64_t width, const LayerOptions& options = {},
             Location where = Location::current());
};

}  // namespace candor
