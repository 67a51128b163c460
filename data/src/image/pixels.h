#pragma once

#include "candor/images.h"

// Plain loops over one uint8 image. They bypass the graph, as each new size would need a new plan.

namespace candor::detail {

/// From 1, 3 or 4 channels.
Tensor convert_colors(const Tensor& image, ColorMode mode);

/// Bilinear, and averaging over all the pixels that a smaller image's pixel covers.
Tensor resize_pixels(const Tensor& image, Size2D size);

}  // namespace candor::detail
