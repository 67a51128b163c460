#pragma once

#include <algorithm>
#include <span>

#include "backend/cpu/conv/convolution.h"
#include "backend/cpu/parallel.h"

// How the algorithms cut their work up, for the threads and for the caches.

namespace candor::detail::cpu {

/// The rows of every block of accumulators divide this.
constexpr std::int64_t whole_rows = 24;
constexpr std::int64_t cache_line = 16;

/// The same for the direct algorithm, which may be on tiles.
inline std::int64_t rows_together(const Convolution& c) { return is_on_tiles(c) ? 32 : whole_rows; }

constexpr std::int64_t round_up(std::int64_t count, std::int64_t size) {
  return divide_up(count, size) * size;
}

/// An odd number of cache lines, so that rows this far apart do not evict each other.
constexpr std::int64_t staggered(std::int64_t floats) {
  return (divide_up(floats, cache_line) | 1) * cache_line;
}

struct Range {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }

  /// One of `count` nearly equal parts, each a whole number of `unit`s but for the last.
  Range share(std::int64_t index, std::int64_t count, std::int64_t unit = 1) const {
    const auto cut = [&](std::int64_t i) {
      return std::min(end, begin + divide_up(size(), unit) * i / count * unit);
    };
    return {cut(index), cut(index + 1)};
  }

  /// Calls `body(Range)` for each stretch of at most `most`.
  template <class Body>
  void in_blocks(std::int64_t most, Body body) const {
    for (std::int64_t at = begin; at < end; at += most) body(Range{at, std::min(end, at + most)});
  }
};

/// As many parts as there are threads worth waking for so many multiplications.
inline Partition threads_for(std::int64_t multiplications) {
  return Partition(multiplications / cache_line);
}

/// A matrix of up to `rows` x `columns`, laid out as Panels.
struct PanelLayout {
  PanelLayout(const ProductLoops& loops, std::int64_t rows, std::int64_t columns)
      : width(std::min(loops.panel_width, round_up(columns, loops.lanes))),
        panel_step(rows * width),
        floats(round_up(divide_up(columns, width) * panel_step, cache_line)) {}

  Panels at(const float* data) const { return {data, width, panel_step}; }

  /// Calls `fill(columns, start)` for each panel of a matrix at `data`.
  template <class Fill>
  void for_each(Range columns, float* data, Fill fill) const {
    columns.in_blocks(width, [&](Range panel) {
      fill(panel, data + (panel.begin - columns.begin) / width * panel_step);
    });
  }

  std::int64_t width;
  std::int64_t panel_step;
  std::int64_t floats;
};

/// Packs `columns` of one tap's weights, as the right side of a product with the source's channels.
/// `tap` counts as a Region's runs do.
inline void pack_tap(const Convolution& c, const ProductLoops& loops, const float* weights,
                     std::int64_t tap, Range columns, const PanelLayout& layout, float* packed) {
  const std::int64_t channels = c.x[-1];
  const std::int64_t filters = c.y[-1];
  weights += (c.is_transposed() ? c.taps() - 1 - tap : tap) * channels * filters;
  layout.for_each(columns, packed, [&](Range panel, float* to) {
    if (c.is_transposed()) {
      loops.transpose_rows(
          {panel.size(), filters, weights + panel.begin * filters, filters, to, layout.width});
    } else {
      loops.copy_rows({channels, panel.size(), weights + panel.begin, filters, to, layout.width});
    }
  });
}

/// As much again as these pixels' offsets cover, from the last of them.
inline Ahead after(const float* tensor, std::span<const std::int64_t> offsets, Range pixels) {
  const std::int64_t last = offsets[pixels.size() - 1];
  return {tensor + last, last - offsets[0]};
}

/// The epilogue of the part of a result that starts `place` values in, in `column`.
inline Epilogue moved(Epilogue e, std::int64_t column, std::int64_t place) {
  const auto on = [](const float* at, std::int64_t by) {
    return at != nullptr ? at + by : nullptr;
  };
  return {on(e.scale, column),
          on(e.shift, column),
          on(e.addend, place),
          on(e.mask, place),
          e.relu,
          e.cap};
}

}  // namespace candor::detail::cpu
