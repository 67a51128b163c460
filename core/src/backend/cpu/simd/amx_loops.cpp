#include <array>
#include <atomic>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

// Products in bfloat16 on Intel's AMX, whose registers are tiles of 16 x 16 floats or pairs. Four
// hold a block of the result, two some terms of the left side, and two the same of the right.

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

constexpr std::int64_t tile = lanes;
constexpr std::int64_t block = 2 * tile;
constexpr std::int64_t tile_row_bytes = tile * sizeof(float);
constexpr std::int64_t panel_width = lanes * widest_tile;

constexpr std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

constexpr std::int64_t count_of(std::int64_t size, std::int64_t in) {
  return (in + size - 1) / size;
}

/// GCC does not know that the instructions on tiles touch memory.
void fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// Gives all tiles their full size while it lives.
class TilesInUse {
 public:
  TilesInUse() {
    struct alignas(64) Layout {
      std::array<std::uint8_t, 16> palette{1};
      std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Layout layout;
    _tile_loadconfig(&layout);
  }
  TilesInUse(const TilesInUse&) = delete;
  TilesInUse& operator=(const TilesInUse&) = delete;
  ~TilesInUse() { _tile_release(); }
};

/// Up to `block` rows of a result, as they are added up. The left side is copied here a few tiles
/// at a time, since a tile's rows must be evenly spaced, and then serves all the columns.
class Band {
 public:
  static constexpr std::int64_t most_columns = 256;

  /// `panels` start at the band's first column.
  Band(Panels panels, std::int64_t columns, SteadyFetch& fetch)
      : right_(panels), columns_(columns), fetch_(fetch) {}

  /// Adds `depth` terms, at most a tile's, which meet the right side's rows from `row` on. Returns
  /// where the caller puts them, a vector for each row, with zeros beyond `depth`.
  Vector* add(std::int64_t row, std::int64_t depth) {
    if (count_ == std::ssize(steps_)) multiply();
    steps_[count_] = {row, depth};
    return left_[count_++].data();
  }

  /// Calls `store(row, column, lanes, sum)` for each vector of the result.
  template <class Store>
  void finish(std::int64_t rows, Store store) {
    multiply();
    for (std::int64_t row = 0; row < rows; ++row) {
      for_each_vector(columns_, [&](std::int64_t column, auto part) {
        store(row, column, part, sums_[column / tile][row]);
      });
    }
  }

 private:
  using Column = std::array<Vector, block>;  ///< Two tiles, one above the other.

  struct Step {
    std::int64_t row;
    std::int64_t depth;
  };

  /// What lies past a short step may be NaN, so such a step is copied.
  Panels right_tile(const Step& step, std::int64_t column, Vector* spare) const {
    const float* from = right_.data + column / panel_width * right_.panel_step +
                        step.row * right_.row_step + column % panel_width;
    if (step.depth == tile) return {from, right_.row_step, 0};
    for (std::int64_t i = 0; i < tile; ++i) {
      spare[i] = i < step.depth ? AllLanes::load(from + i * right_.row_step) : Vector{};
    }
    fence();
    return {reinterpret_cast<const float*>(spare), tile, 0};
  }

  void multiply() {
    fence();
    for (std::int64_t column = 0; column < columns_; column += block) multiply_block(column);
    fence();
    count_ = 0;
    is_begun_ = true;
  }

  void multiply_block(std::int64_t column) {
    Vector* first = sums_[column / tile].data();
    Vector* second = sums_[column / tile + 1].data();
    if (is_begun_) {
      _tile_loadd(0, first, tile_row_bytes);
      _tile_loadd(1, first + tile, tile_row_bytes);
      _tile_loadd(2, second, tile_row_bytes);
      _tile_loadd(3, second + tile, tile_row_bytes);
    } else {
      _tile_zero(0);
      _tile_zero(1);
      _tile_zero(2);
      _tile_zero(3);
    }
    for (std::int64_t i = 0; i < count_; ++i) {
      const Panels near = right_tile(steps_[i], column, spare_.data());
      _tile_stream_loadd(6, near.data, near.row_step * sizeof(float));
      _tile_loadd(4, left_[i].data(), tile_row_bytes);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(5, left_[i].data() + tile, tile_row_bytes);
      _tile_dpbf16ps(1, 5, 6);
      fetch_();
      if (column + tile >= columns_) continue;
      const Panels far = right_tile(steps_[i], column + tile, spare_.data() + tile);
      _tile_stream_loadd(7, far.data, far.row_step * sizeof(float));
      _tile_dpbf16ps(2, 4, 7);
      _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, first, tile_row_bytes);
    _tile_stored(1, first + tile, tile_row_bytes);
    _tile_stored(2, second, tile_row_bytes);
    _tile_stored(3, second + tile, tile_row_bytes);
  }

  static constexpr std::size_t steps_in_cache = 12;

  std::array<Column, steps_in_cache> left_;
  std::array<Column, most_columns / tile> sums_;
  Column spare_;
  std::array<Step, steps_in_cache> steps_;
  Panels right_;
  std::int64_t columns_;
  SteadyFetch& fetch_;
  std::int64_t count_ = 0;
  bool is_begun_ = false;
};

/// Calls `compute(band, first row, rows, first column)` for each band of a product, whose terms
/// take so many `steps`.
template <class Product, class Compute>
void for_each_band(const Product& p, std::int64_t steps, Compute compute) {
  SteadyFetch fetch({p.ahead, p.also_ahead},
                    steps * count_of(block, p.rows) * count_of(block, p.columns));
  const TilesInUse tiles;
  for (std::int64_t column = 0; column < p.columns; column += Band::most_columns) {
    Panels right = p.right;
    right.data += column / panel_width * right.panel_step;
    for (std::int64_t row = 0; row < p.rows; row += block) {
      Band band(right, least(Band::most_columns, p.columns - column), fetch);
      compute(band, row, least(block, p.rows - row), column);
    }
  }
}

/// Writes `tile` rows at `to`: the columns of `depth` rows at `from`.
void transpose_tile(const float* from, std::int64_t step, std::int64_t depth, FirstLanes part,
                    Vector* to) {
  std::array<Vector, tile> rows;
#pragma GCC unroll 16
  for (int i = 0; i < tile; ++i) rows[i] = i < depth ? part.load(from + i * step) : Vector{};
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    const std::array<Vector, tile> before = rows;
#pragma GCC unroll 8
    for (int i = 0; i < tile / 2; ++i) {
      rows[2 * i] = __builtin_shufflevector(before[i], before[i + tile / 2], 0, 16, 1, 17, 2, 18, 3,
                                            19, 4, 20, 5, 21, 6, 22, 7, 23);
      rows[2 * i + 1] = __builtin_shufflevector(before[i], before[i + tile / 2], 8, 24, 9, 25, 10,
                                                26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < tile; ++i) to[i] = rows[i];
}

}  // namespace

void multiply_patches(const PatchProduct& product) {
  const PatchProduct p = product;  // A copy, which no store can change.
  std::int64_t steps = 0;
  for (std::int64_t i = 0; i < p.run_count; ++i) steps += count_of(tile, p.runs[i].length);
  for_each_band(
      p, steps, [&](Band& band, std::int64_t first, std::int64_t rows, std::int64_t start) {
        for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
          for_each_vector(run->length, [&](std::int64_t at, auto part) {
            Vector* to = band.add(run->row + at, least(tile, run->length - at));
            const float* from = p.left + run->offset + at;
            for (std::int64_t row = 0; row < rows; ++row) {
              to[row] = part.load(from + p.patches[first + row]);
            }
          });
        }
        band.finish(rows, [&](std::int64_t row, std::int64_t column, auto part, Vector sum) {
          finish(sum, p.epilogue, part, start + column, p.places[first + row] + start + column,
                 p.result);
        });
      });
}

void multiply_matrices(const MatrixProduct& product) {
  const MatrixProduct p = product;
  for_each_band(
      p, count_of(tile, p.depth),
      [&](Band& band, std::int64_t first, std::int64_t rows, std::int64_t start) {
        for (std::int64_t at = 0; at < p.depth; at += tile) {
          const std::int64_t depth = least(tile, p.depth - at);
          Vector* to = band.add(at, depth);
          for (std::int64_t row = 0; row < rows; row += tile) {
            transpose_tile(p.left + at * p.left_depth_step + first + row, p.left_depth_step, depth,
                           {least(tile, rows - row)}, to + row);
          }
        }
        band.finish(rows, [&](std::int64_t row, std::int64_t column, auto part, Vector sum) {
          float* place = p.result + (first + row) * p.result_row_step + start + column;
          part.store(place, p.accumulate ? sum + part.load(place) : sum);
        });
      });
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
