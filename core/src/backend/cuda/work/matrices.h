#pragma once

#include "backend/cuda/work/block.h"
#include "backend/cuda/work/divisor.h"

// Matrices that are read where they lie in some tensor, such as the patches of a batch of images.

namespace candor::detail::cuda {

/// What a row or a column adds to the place of an element. Both parts wrap, so they can be
/// negative.
struct alignas(8) Spot {
  std::uint32_t offset;
  std::uint32_t point;  ///< Its coordinates in an image, in the fields of a Frame.

  CANDOR_EVERYWHERE Spot operator+(Spot other) const {
    return {offset + other.offset, point + other.point};
  }
};

/// The size of an image. Each coordinate has a field in one word, below a guard bit, so a few
/// instructions tell whether a point is in the image or in its padding. The lowest field is 0,
/// unless the row or the column does not exist.
struct Frame {
  static constexpr Spot nowhere{0, 1};
  static constexpr int first_free_bit = 3;

  std::uint32_t guards = 1U << (first_free_bit - 1);
  std::uint32_t last = 0;

  CANDOR_EVERYWHERE bool contains(Spot spot) const {
    return ((guards + spot.point) & (guards + last - spot.point) & guards) == guards;
  }
};

/// Maps a matrix's rows, its columns or a batch of matrices to their spots.
struct Indexer {
  struct Axis {
    Divisor32 size;
    Spot step;
  };

  std::array<Axis, 4> axes{};  ///< The innermost first.
  Spot first{};
  std::int32_t count = 1;

  CANDOR_EVERYWHERE Spot operator()(std::int32_t index) const {
    if (index >= count) return {Frame::nowhere.offset, Frame::nowhere.point};
    Spot spot = first;
    CANDOR_UNROLL
    for (int axis = 0; axis < 4; ++axis) {
      const std::uint32_t digit = axis < 3 ? axes[axis].size.take_from(index) : index;
      spot = spot + Spot{digit * axes[axis].step.offset, digit * axes[axis].step.point};
    }
    return spot;
  }
};

/// One side of a product. Its `lines` are the result's rows or columns.
struct Factor {
  const float* values = nullptr;
  Indexer lines;
  Indexer depth;
  Frame frame{};
  /// Whether aligned runs of `lanes` lie together, along the side that the kernel reads along.
  bool has_runs = false;
};

}  // namespace candor::detail::cuda
