#pragma once

#include "backend/cuda/work/block.h"
#include "backend/cuda/work/divisor.h"

// Matrices that are read where they lie in some tensor, such as the heads of an attention.

namespace candor::detail::cuda {

/// Maps a matrix's rows, its columns or a batch of matrices to what they add to an element's place.
struct Indexer {
  /// For one beyond the last. Any sum with it is negative too.
  static constexpr std::int64_t nowhere = -(std::int64_t{1} << 60);

  struct Axis {
    Divisor32 size;
    std::int64_t step;
  };

  std::array<Axis, 3> axes{};  ///< The innermost first.
  std::int64_t first = 0;
  std::int32_t count = 1;

  CANDOR_EVERYWHERE std::int64_t operator()(std::int32_t index) const {
    if (index >= count) return nowhere;
    const std::int32_t inner = axes[0].size.take_from(index);
    const std::int32_t middle = axes[1].size.take_from(index);
    return first + inner * axes[0].step + middle * axes[1].step + index * axes[2].step;
  }
};

/// One side of a product. Its `lines` are the result's rows or columns.
struct Factor {
  const float* values = nullptr;
  Indexer lines;
  Indexer depth;
  /// Whether aligned runs of `lanes` lie together, along the side that the kernel reads along.
  bool has_runs = false;
};

}  // namespace candor::detail::cuda
