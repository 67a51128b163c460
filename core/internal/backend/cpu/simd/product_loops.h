#pragma once

#include <array>
#include <cstdint>

#include "graph/function.h"

// The inner loops of convolutions and matrix products. Every offset and step counts floats.

namespace candor::detail::cpu {

/// What happens to a product's result before it is stored: see Fused. Any pointer may be null.
struct Epilogue {
  const float* scale = nullptr;   ///< One for each column. Needs `shift`.
  const float* shift = nullptr;   ///< One for each column.
  const float* addend = nullptr;  ///< Laid out like the result, and may be the result.
  const float* mask = nullptr;    ///< The same.
  bool relu = false;
  float cap = no_cap;

  bool is_empty() const {
    return shift == nullptr && addend == nullptr && mask == nullptr && !relu;
  }
};

/// A product's right side, cut into panels of ProductLoops::panel_width columns. A row of a panel
/// can be read to the end of its last vector.
struct Panels {
  const float* data;
  std::int64_t row_step;
  std::int64_t panel_step;
};

/// A stretch of a patch that is contiguous on both sides of a product.
struct Run {
  std::int64_t offset;  ///< From the start of the patch.
  std::int64_t row;     ///< Of the panels.
  std::int64_t length;
};

/// Memory that is wanted next, which a product fetches a little at a time while it computes.
struct Ahead {
  const float* start = nullptr;
  std::int64_t floats = 0;
};

/// For as many tensors as a convolution streams: its source, target, addend and mask.
using Aheads = std::array<Ahead, 4>;

/// Each row of the left side is a patch, which is read where it lies.
struct PatchProduct {
  std::int64_t rows;
  std::int64_t columns;
  const float* left;
  const std::int64_t* patches;  ///< Each row's offset in `left`.
  const Run* runs;
  std::int64_t run_count;
  Panels right;
  float* result;
  const std::int64_t* places;  ///< Each row's offset in `result`.
  Epilogue epilogue;
  Ahead ahead{};
  Ahead also_ahead{};
};

struct MatrixProduct {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  const float* left;
  std::int64_t left_row_step;
  std::int64_t left_depth_step;
  Panels right;
  float* result;
  std::int64_t result_row_step;
  bool accumulate;  ///< Adds to the result.
  Ahead ahead{};
  Ahead also_ahead{};
};

struct RowCopy {
  std::int64_t rows;
  std::int64_t length;
  const float* from;
  std::int64_t from_step;
  float* to;
  std::int64_t to_step;
  const std::int64_t* offsets = nullptr;  ///< If given, each row's, in place of `from_step`.
};

/// Some consecutive tiles of a batch of images, for Winograd's method. Tiles start `side` pixels
/// apart; one covers 6x6 pixels of a convolution's input, and side x side of its output.
struct Tiles {
  std::int64_t side;  ///< 4 for a 3x3 window, and 5 for a 2x2.
  std::int64_t first;
  std::int64_t count;
  std::int64_t down;  ///< Tiles in one image.
  std::int64_t across;
  std::int64_t height;  ///< Pixels in one image.
  std::int64_t width;
  std::int64_t pad_top;
  std::int64_t pad_left;
  std::int64_t pixel_step;
  std::int64_t channels;  ///< How many of each pixel's to transform.
  const float* zeros;     ///< At least so many.
  Aheads ahead{};
};

/// 36 matrices, one for each point of a transformed tile. Their rows end on whole vectors.
struct Planes {
  float* data;
  std::int64_t row_step;
  std::int64_t plane_step;
};

struct ProductLoops {
  std::int64_t lanes;  ///< The floats in a vector.
  std::int64_t panel_width;

  void (*multiply_patches)(const PatchProduct&);
  void (*multiply_matrices)(const MatrixProduct&);
  /// Each column is a channel by itself. The right side is the weights as they lie, and its row
  /// step 1, or -1 to go through the taps backwards.
  void (*depthwise)(const PatchProduct&, const Aheads&);
  /// Here the right side is the gradient at `places`, and the result the weights', which gains.
  void (*depthwise_gradient)(const PatchProduct&, const Aheads&);
  /// Multiplies each row of a dense matrix by `vector`.
  void (*dot_rows)(const float* matrix, std::int64_t rows, std::int64_t depth, const float* vector,
                   float* result);
  /// Applies the epilogue to a dense matrix that something else has computed.
  void (*finish_rows)(const Epilogue&, std::int64_t rows, std::int64_t columns, float* y);
  void (*copy_rows)(const RowCopy&);
  /// Each row becomes a column.
  void (*transpose_rows)(const RowCopy&);

  /// These three have a row of the planes for each tile.
  void (*transform_images)(const Tiles&, const float* images, const Planes&);
  void (*transform_gradients)(const Tiles&, const float* images, const Planes&);
  void (*restore_images)(const Tiles&, const Planes&, const Epilogue&, float* images);
  /// From size x size taps of `count` values each, a multiple of `lanes`.
  void (*transform_weights)(std::int64_t size, const float* taps, std::int64_t count,
                            const Planes&);
  /// The planes' first row, as the gradient of size x size taps.
  void (*restore_weights)(std::int64_t size, const Planes&, std::int64_t columns,
                          std::int64_t tap_step, float* taps);
};

/// Products in bfloat16. Two neighbouring terms of a sum take the place of one float, so these have
/// half the depth. The panels are those of the widest ProductLoops.
struct PairLoops {
  bool on_tiles;  ///< AMX's, which are several times as fast, and want larger blocks.

  void (*multiply_patches)(const PatchProduct&);
  /// The left side's row step is 1.
  void (*multiply_matrices)(const MatrixProduct&);
  /// Rounds `count` pairs of neighbours.
  void (*pair_neighbours)(const float* from, std::int64_t count, float* to);
  /// Makes one row of each two, in which a last odd one pairs with zeros. It may work in place.
  void (*pair_rows)(const RowCopy&);
};

}  // namespace candor::detail::cpu
