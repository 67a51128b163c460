#pragma once

#include "candor/ops/nn.h"
#include "candor/random.h"

// Each takes a batch of images or one image, draws for each image separately, and keeps the dtype.

namespace candor {

enum class Flip { horizontal, vertical, horizontal_and_vertical };

/// Mirrors each image, along each axis of `mode`, half of the time.
Tensor random_flip(const Tensor& images, Flip mode = Flip::horizontal,
                   Location where = Location::current());

struct CropOptions {
  Size2D padding = 0;  ///< Zeros added on each side first.
};

/// Cuts a window of `size` from a random place in each image.
Tensor random_crop(const Tensor& images, Size2D size, const CropOptions& options = {},
                   Location where = Location::current());

}  // namespace candor
