#pragma once

#include "backend/cuda/work/channels.h"
#include "backend/cuda/work/matrices.h"
#include "backend/cuda/work/several.h"

// Matrix products in float32 whose sides need not be dense: convolutions, and attention's heads.
// A block computes a tile of the result, from stages of both sides that pass through shared memory.

namespace candor::detail::cuda {

/// The terms in a stage.
constexpr int stage_depth = 16;
constexpr int largest_tile = 128;

/// Which sides have neighbouring terms of a sum next to each other in memory. The others have
/// neighbouring rows or columns of the result there.
enum class Deep { neither, left, both };

struct Product {
  Factor left;
  Factor right;
  Indexer rows;  ///< The result's, whose columns lie together.
};

/// Skips the scores that causal attention hides, which count as zeros.
struct Causality {
  enum class Keys { none, columns, depth, rows };

  Keys keys = Keys::none;
  const std::int32_t* first_query = nullptr;
  std::int32_t queries_before = 0;
  /// With keys as rows, the terms for each query.
  std::int32_t group = 1;
};

/// What any shape of tile is given.
struct Products {
  /// Those of one launch fill different rows of one result.
  Numbering<4> blocks;
  std::array<Product, 4> parts;
  /// Of the left side, the right side and the result.
  std::array<Indexer, 3> batch;
  float* out = nullptr;
  Epilogue epilogue;
  Causality causality;
  /// If the terms are split, each share's sums go to a copy of the result, so far from the last.
  std::int32_t shares = 1;
  std::int64_t share_step = 0;
};

/// One side's part of a stage, in shared memory. A thread multiplies `own` of its `lines`.
template <int lines, int own, bool deep>
struct Stage {
  static constexpr int groups = lines / own;
  /// A deep one is padded, so that neighbouring lines fall in different banks.
  static constexpr int pitch = deep ? stage_depth + lanes : lines;
  static constexpr int floats = pitch * (deep ? lines : stage_depth);

  /// For each of some terms, the values of a thread's lines.
  using Fragment = std::array<std::array<float, own>, lanes>;

  CANDOR_EVERYWHERE static int line_of(int group, int i) {
    return deep ? i * groups + group : (i / lanes * groups + group) * lanes + i % lanes;
  }

  template <int run, int threads>
  CANDOR_EVERYWHERE static void fill(float* stage, const float* values, const Frame& frame,
                                     const Spot* line_spots, const Spot* depth_spots, int thread) {
    constexpr unsigned runs_across = (deep ? stage_depth : lines) / run;
    constexpr unsigned runs = lines * stage_depth / run;
    const auto copy = [&](unsigned number) {
      const unsigned outer = number / runs_across;
      const unsigned inner = number % runs_across * run;
      const Spot spot = line_spots[deep ? outer : inner] + depth_spots[deep ? inner : outer];
      copy_soon<run>(stage + outer * pitch + inner, values, spot.offset, frame.contains(spot));
    };
    if constexpr (run > 1 && runs % threads == 0) {
      CANDOR_UNROLL
      for (unsigned first = 0; first < runs; first += threads) copy(first + thread);
    } else {
      for (unsigned number = thread; number < runs; number += threads) copy(number);
    }
  }

  CANDOR_EVERYWHERE static Fragment read(const float* stage, int group, int first_term) {
    Fragment fragment;
    CANDOR_UNROLL
    for (int n = 0; n < own; ++n) {
      const int term = deep ? 0 : n % lanes;
      const int i = deep ? n : n / lanes * lanes;
      const int at = deep ? line_of(group, i) * pitch + first_term
                          : (first_term + term) * pitch + line_of(group, i);
      const Lanes<float> run = *reinterpret_cast<const Lanes<float>*>(stage + at);
      CANDOR_UNROLL
      for (int k = 0; k < lanes; ++k) (deep ? fragment[k][i] : fragment[term][i + k]) = run[k];
    }
    return fragment;
  }
};

/// A thread has 8 of a tile's rows and `own_columns` of its columns.
struct TileShape {
  int rows;
  int columns;
  int own_columns;

  constexpr int threads() const { return rows / 8 * columns / own_columns; }
};

template <Deep deep, int tile_rows, int tile_columns, int own_columns>
struct TiledProducts : Products {
  static constexpr int own_rows = 8;
  using Left = Stage<tile_rows, own_rows, deep != Deep::neither>;
  using Right = Stage<tile_columns, own_columns, deep == Deep::both>;

  static constexpr int most_threads = Left::groups * Right::groups;
  static constexpr int resident_blocks = (own_columns == 8 ? 384 : 512) / most_threads;
  static constexpr int stage_floats = Left::floats + Right::floats;
  static constexpr int tile_pitch = tile_columns + lanes;

  struct Shared {
    /// Two stages, and in the end the tile.
    alignas(16) std::array<float, std::max(2 * stage_floats, tile_rows* tile_pitch)> floats;
    std::array<Spot, tile_rows> left_lines;
    std::array<Spot, tile_columns> right_lines;
    /// For each stage, the left side's and then the right's.
    std::array<std::array<Spot, 2 * stage_depth>, 2> depth;
  };
  using Own = std::array<std::array<float, own_columns>, own_rows>;

  /// What one block computes.
  struct Task {
    int row;
    int column;
    int matrix;
    int share;
    int first_stage;
    int end_stage;
  };

  static int threads() { return most_threads; }

  template <class Block>
  CANDOR_EVERYWHERE void operator()(Block& block, std::int64_t index) const {
    const auto place = blocks.find(index);
    const Product& product = parts[place.part];
    const Task task = task_of(product, static_cast<int>(place.item));
    if (task.share < 0) return;
    const float* left = product.left.values + batch[0](task.matrix).offset;
    const float* right = product.right.values + batch[1](task.matrix).offset;
    Shared& shared = block.shared;
    const auto locate = [&](int stage, int thread) {
      if (thread >= 2 * stage_depth) return;
      const int term = stage * stage_depth + thread % stage_depth;
      shared.depth[stage & 1][thread] =
          thread < stage_depth ? product.left.depth(term) : product.right.depth(term);
    };
    block.each([&](int thread, Own& sums) {
      for (int i = thread; i < tile_rows; i += most_threads) {
        shared.left_lines[i] = product.left.lines(task.row + i);
      }
      if (thread < tile_columns)
        shared.right_lines[thread] = product.right.lines(task.column + thread);
      locate(task.first_stage, thread);
      sums = {};
    });
    // While one stage is multiplied, the next arrives, and the one after that is located.
    for (int next = task.first_stage; next <= task.end_stage; ++next) {
      block.each([&](int thread, Own& sums) {
        if (next < task.end_stage) {
          float* stage = shared.floats.data() + (next & 1) * stage_floats;
          const Spot* depth = shared.depth[next & 1].data();
          fill<Left>(stage, left, product.left, shared.left_lines.data(), depth, thread);
          fill<Right>(stage + Left::floats, right, product.right, shared.right_lines.data(),
                      depth + stage_depth, thread);
          locate(next + 1, thread);
        }
        if (next > task.first_stage) {
          multiply(shared.floats.data() + (~next & 1) * stage_floats, thread, sums);
        }
        await_copies();
      });
    }
    store(block, product, task);
  }

  /// With a negative share if there is nothing to do.
  CANDOR_EVERYWHERE Task task_of(const Product& product, int index) const {
    const auto take = [&](std::int64_t count) {
      const int digit = index % static_cast<int>(count);
      index /= static_cast<int>(count);
      return digit;
    };
    Task task{};
    task.column = take(divide_up(product.right.lines.count, tile_columns)) * tile_columns;
    task.share = take(shares);
    task.matrix = take(batch[0].count);
    // The last rows first, as in causal attention they have the most terms.
    const auto row_tiles = static_cast<int>(divide_up(product.rows.count, tile_rows));
    task.row =
        (causality.keys == Causality::Keys::rows ? index : row_tiles - 1 - index) * tile_rows;

    std::int64_t first = 0;
    std::int64_t end = product.left.depth.count;
    if (causality.keys != Causality::Keys::none) {
      const std::int64_t lead = std::int64_t{*causality.first_query} + causality.queries_before;
      const std::int64_t keys_seen = lead + task.row + tile_rows;
      if (causality.keys == Causality::Keys::columns && task.column >= keys_seen) task.share = -1;
      if (causality.keys == Causality::Keys::depth && keys_seen < end) end = keys_seen;
      if (causality.keys == Causality::Keys::rows && task.row > lead) {
        first = (task.row - lead) * causality.group;
      }
    }
    const auto end_stage = static_cast<int>(divide_up(end, stage_depth));
    const auto first_stage = static_cast<int>(first < end ? first / stage_depth : end_stage);
    const int each = (end_stage - first_stage + shares - 1) / shares;
    const auto cut = [&](int share) {
      return first_stage + share * each < end_stage ? first_stage + share * each : end_stage;
    };
    task.first_stage = cut(task.share);
    task.end_stage = cut(task.share + 1);
    return task;
  }

  template <class Side>
  CANDOR_EVERYWHERE static void fill(float* stage, const float* values, const Factor& factor,
                                     const Spot* lines, const Spot* depth, int thread) {
    if (factor.has_runs) {
      Side::template fill<lanes, most_threads>(stage, values, factor.frame, lines, depth, thread);
    } else {
      Side::template fill<1, most_threads>(stage, values, factor.frame, lines, depth, thread);
    }
  }

  // Four neighbouring threads make a square, as shared memory then serves them in half the time.
  CANDOR_EVERYWHERE static int left_group(unsigned thread) {
    return static_cast<int>(thread / (2 * Right::groups) * 2 + thread / 2 % 2);
  }
  CANDOR_EVERYWHERE static int right_group(unsigned thread) {
    return static_cast<int>(thread / 4 % (Right::groups / 2) * 2 + thread % 2);
  }

  CANDOR_EVERYWHERE static void multiply(const float* stage, int thread, Own& sums) {
    CANDOR_UNROLL
    for (int first = 0; first < stage_depth; first += lanes) {
      const auto left = Left::read(stage, left_group(thread), first);
      const auto right = Right::read(stage + Left::floats, right_group(thread), first);
      CANDOR_UNROLL
      for (int k = 0; k < lanes; ++k) {
        CANDOR_UNROLL
        for (int i = 0; i < own_rows; ++i) {
          CANDOR_UNROLL
          for (int j = 0; j < own_columns; ++j) sums[i][j] += left[k][i] * right[k][j];
        }
      }
    }
  }

  /// Through shared memory, so that neighbouring threads write neighbouring columns.
  template <class Block>
  CANDOR_EVERYWHERE void store(Block& block, const Product& product, const Task& task) const {
    Shared& shared = block.shared;
    block.each([&](int thread, Own& sums) {
      CANDOR_UNROLL
      for (int i = 0; i < own_rows; ++i) {
        float* row = shared.floats.data() + Left::line_of(left_group(thread), i) * tile_pitch;
        CANDOR_UNROLL
        for (int j = 0; j < own_columns; ++j)
          row[Right::line_of(right_group(thread), j)] = sums[i][j];
      }
      for (int i = thread; i < tile_rows; i += most_threads) {
        shared.left_lines[i] = product.rows(task.row + i);
      }
    });
    block.each([&](int thread, Own&) {
      constexpr int rows_at_once = most_threads / tile_columns;
      const int within = thread % tile_columns;
      const int column = task.column + within;
      if (column >= product.right.lines.count) return;
      const Epilogue::Channel channel = epilogue.channel(column);
      const std::int64_t start = task.share * share_step + batch[2](task.matrix).offset + column;
      for (int first = thread / tile_columns; first < tile_rows; first += lanes * rows_at_once) {
        Lanes<float> values;
        Places places;
        CANDOR_UNROLL
        for (int k = 0; k < lanes; ++k) {
          const int row = first + k * rows_at_once;
          const Spot spot = shared.left_lines[row];
          values[k] = shared.floats[row * tile_pitch + within];
          places[k] = spot.point == 0 ? start + spot.offset : -1;
        }
        epilogue.store(values, channel, places, out);
      }
    });
  }
};

inline constexpr std::array<TileShape, 6> tile_shapes{
    {{64, 16, 4}, {64, 32, 4}, {64, 64, 4}, {128, 16, 8}, {128, 32, 8}, {128, 64, 8}}};

template <Deep deep, std::size_t shape>
using ProductsInTiles = TiledProducts<deep, tile_shapes[shape].rows, tile_shapes[shape].columns,
                                      tile_shapes[shape].own_columns>;

}  // namespace candor::detail::cuda
