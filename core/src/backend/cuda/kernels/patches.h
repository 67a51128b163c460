#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/kernels/tiled_product.h"
#include "graph/op.h"

namespace candor::detail::cuda {

/// One pass of a convolution, with volumes for whatever it was given. `x` and `y` are the forward
/// pass's, whichever it is.
struct Convolution {
  Op pass;
  Shape x;
  Shape y;
  Window window;
};

/// Some pixels of the target that have the same taps, as the rows of a product. The source and the
/// target are x and y, or for the input's gradient y and x.
struct Patches {
  Factor source;   ///< The pixels, by the taps and within each its channels.
  Indexer taps;    ///< The same terms, in the kernel.
  Indexer target;  ///< The same pixels.
};

/// All of a convolution's, without the taps that meet only padding. The gradient of a strided one
/// has several kinds. Of a depthwise one, the terms leave the channels out. Nothing if the sizes
/// are too large for a Spot.
std::optional<std::vector<Patches>> patches_of(const Convolution& c);

}  // namespace candor::detail::cuda
