#pragma once

#include <vector>

#include "backend/cpu/conv/blocks.h"

namespace candor::detail::cpu {

constexpr std::int64_t tile_points = 36;

/// A convolution's images, cut into the tiles of Winograd's F(4x4, 3x3) or F(5x5, 2x2).
class Tiling {
 public:
  explicit Tiling(const Convolution& c)
      : side_(7 - c.window.width().size),
        streams_(c.streams()),
        source_(c.source()),
        target_(c.target()),
        padding_{c.window.height().pad_before, c.window.width().pad_before},
        zeros_(std::max(source_[3], target_[3])) {
    if (c.is_transposed()) padding_ = {6 - side_ - padding_.top, 6 - side_ - padding_.left};
  }

  std::int64_t count() const {
    return target_[0] * divide_up(target_[1], side_) * divide_up(target_[2], side_);
  }

  Tiles in_source(Range tiles, std::int64_t channels, const Aheads& ahead) const {
    return in(source_, padding_, tiles, channels, ahead);
  }
  Tiles in_target(Range tiles, std::int64_t channels, const Aheads& ahead) const {
    return in(target_, {}, tiles, channels, ahead);
  }

  /// About the memory that `tiles` are the first to cover. `tensor` may be null.
  Ahead of_source(const float* tensor, Range tiles) const {
    return part_of(tensor, source_, tiles, side_ + 1);
  }
  Ahead of_target(const float* tensor, Range tiles) const {
    return part_of(tensor, target_, tiles, side_ - 1);
  }

 private:
  struct Margins {
    std::int64_t top;
    std::int64_t left;
  };

  Tiles in(const Shape& images, Margins padding, Range tiles, std::int64_t channels,
           const Aheads& ahead) const {
    return {.side = side_,
            .first = tiles.begin,
            .count = tiles.size(),
            .down = divide_up(target_[1], side_),
            .across = divide_up(target_[2], side_),
            .height = images[1],
            .width = images[2],
            .pad_top = padding.top,
            .pad_left = padding.left,
            .pixel_step = images[3],
            .channels = channels,
            .zeros = zeros_.data(),
            .ahead = ahead};
  }

  Ahead part_of(const float* tensor, const Shape& images, Range tiles, std::int64_t lead) const {
    if (tensor == nullptr || !streams_) return {};
    const std::int64_t floats = images.elements();
    const double each = static_cast<double>(floats) / static_cast<double>(count());
    const auto place = [&](std::int64_t tile) {
      return std::min(floats, static_cast<std::int64_t>(static_cast<double>(tile) * each) +
                                  lead * images[2] * images[3]);
    };
    return {tensor + place(tiles.begin), place(tiles.end) - place(tiles.begin)};
  }

  std::int64_t side_;
  bool streams_;
  Shape source_;
  Shape target_;
  Margins padding_;
  std::vector<float> zeros_;
};

/// Room for 36 matrices of `rows` x `columns`, `offset` floats into some scratch memory.
struct PlaneLayout {
  PlaneLayout(const ProductLoops& loops, std::int64_t rows, std::int64_t columns,
              std::int64_t start)
      : offset(start),
        row_step(columns > loops.panel_width ? staggered(columns) : round_up(columns, loops.lanes)),
        plane_step(staggered(rows * row_step)) {}

  std::int64_t end() const { return offset + tile_points * plane_step; }
  Planes at(float* scratch) const { return {scratch + offset, row_step, plane_step}; }
  float* plane(float* scratch, std::int64_t point) const {
    return scratch + offset + point * plane_step;
  }

  std::int64_t offset;
  std::int64_t row_step;
  std::int64_t plane_step;
};

/// Deals out the memory that the next block of tiles will want, for this block's two transforms and
/// 36 products to fetch. Then memory is busy all the time, and none of them waits for it.
class Lookahead {
 public:
  /// The products take `length` times as long as one transform.
  Lookahead(const Aheads& wanted, std::int64_t length) {
    for (const Ahead& tensor : wanted) {
      if (tensor.floats <= 0) continue;
      left_[count_] = tensor;
      for_transform_[count_++] = tensor.floats / (length + 2);
    }
    for (int i = 0; i < count_; ++i) {
      for_product_[i] = divide_up((left_[i].floats - 2 * for_transform_[i]) * count_, tile_points);
    }
  }

  Aheads for_transform() {
    Aheads parts;
    for (int i = 0; i < count_; ++i) parts[i] = take(left_[i], for_transform_[i]);
    return parts;
  }

  /// The tensors take turns.
  Ahead for_product(std::int64_t point) {
    return count_ == 0 ? Ahead() : take(left_[point % count_], for_product_[point % count_]);
  }

 private:
  static Ahead take(Ahead& left, std::int64_t floats) {
    const Ahead part{left.start, std::min(floats, left.floats)};
    left = {left.start + part.floats, left.floats - part.floats};
    return part;
  }

  Aheads left_;
  std::array<std::int64_t, std::tuple_size_v<Aheads>> for_transform_{};
  std::array<std::int64_t, std::tuple_size_v<Aheads>> for_product_{};
  int count_ = 0;
};

}  // namespace candor::detail::cpu
