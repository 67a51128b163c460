#pragma once

#include <algorithm>

#include "backend/cuda/work/matrices.h"

// Matrix products in float32 whose sides need not be dense, such as attention's heads.
// A block computes a tile of the result, from stages of both sides that pass through shared memory.

namespace candor::detail::cuda {

/// The terms in a stage.
constexpr int stage_depth = 16;
constexpr int largest_tile = 128;

/// Which sides have neighbouring terms of a sum next to each other in memory. The others have
/// neighbouring rows or columns of the result there.
enum class Deep { neither, left, both };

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
  Factor left;
  Factor right;
  Indexer rows;  ///< The result's, whose columns lie together.
  /// Of the left side, the right side and the result.
  std::array<Indexer, 3> batch;
  float* out = nullptr;
  bool adds = false;  ///< To what is there.
  Causality causality{};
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
  CANDOR_EVERYWHERE static void fill(float* stage, const float* values,
                                     const std::int64_t* line_places,
                                     const std::int64_t* depth_places, int thread) {
    constexpr unsigned runs_across = (deep ? stage_depth : lines) / run;
    constexpr unsigned runs = lines * stage_depth / run;
    const auto copy = [&](unsigned number) {
      const unsigned outer = number / runs_across;
      const unsigned inner = number % runs_across * run;
      copy_soon<run>(stage + outer * pitch + inner, values,
                     line_places[deep ? outer : inner] + depth_places[deep ? inner : outer]);
    };
    if constexpr (run > 1) {
      static_assert(runs % threads == 0);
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
};

template <Deep deep, int tile_rows, int tile_columns, int own_columns>
struct TiledProducts : Products {
  static constexpr int own_rows = 8;
  using Left = Stage<tile_rows, own_rows, deep != Deep::neither>;
  using Right = Stage<tile_columns, own_columns, deep == Deep::both>;

  static constexpr int most_threads = Left::groups * Right::groups;
  static_assert(most_threads >= tile_rows && most_threads >= tile_columns);
  static constexpr int resident_blocks = (own_columns == 8 ? 384 : 512) / most_threads;
  static constexpr int stage_floats = Left::floats + Right::floats;
  static constexpr int tile_pitch = tile_columns + lanes;

  struct Shared {
    /// Two stages, and in the end the tile.
    alignas(16) std::array<float, std::max(2 * stage_floats, tile_rows* tile_pitch)> floats;
    std::array<std::int64_t, tile_rows> left_lines;
    std::array<std::int64_t, tile_columns> right_lines;
    /// For each stage, the left side's and then the right's.
    std::array<std::array<std::int64_t, 2 * stage_depth>, 2> depth;
  };
  using Own = std::array<std::array<float, own_columns>, own_rows>;

  /// What one block computes.
  struct Task {
    int row;
    int column;
    int matrix;
    int first_stage;
    int end_stage;
    bool is_hidden;
  };

  static int threads() { return most_threads; }

  template <class Block>
  CANDOR_EVERYWHERE void operator()(Block& block, std::int64_t index) const {
    const Task task = task_of(static_cast<int>(index));
    if (task.is_hidden) return;
    const float* left_matrix = left.values + batch[0](task.matrix);
    const float* right_matrix = right.values + batch[1](task.matrix);
    Shared& shared = block.shared;
    const auto locate = [&](int stage, int thread) {
      if (thread >= 2 * stage_depth) return;
      const int term = stage * stage_depth + thread % stage_depth;
      shared.depth[stage & 1][thread] = thread < stage_depth ? left.depth(term) : right.depth(term);
    };
    block.each([&](int thread, Own& sums) {
      if (thread < tile_rows) shared.left_lines[thread] = left.lines(task.row + thread);
      if (thread < tile_columns) shared.right_lines[thread] = right.lines(task.column + thread);
      locate(task.first_stage, thread);
      sums = {};
    });
    // While one stage is multiplied, the next arrives, and the one after that is located.
    for (int next = task.first_stage; next <= task.end_stage; ++next) {
      block.each([&](int thread, Own& sums) {
        if (next < task.end_stage) {
          float* stage = shared.floats.data() + (next & 1) * stage_floats;
          const std::int64_t* depth = shared.depth[next & 1].data();
          fill<Left>(stage, left_matrix, left.has_runs, shared.left_lines.data(), depth, thread);
          fill<Right>(stage + Left::floats, right_matrix, right.has_runs, shared.right_lines.data(),
                      depth + stage_depth, thread);
          locate(next + 1, thread);
        }
        if (next > task.first_stage) {
          multiply(shared.floats.data() + (~next & 1) * stage_floats, thread, sums);
        }
        await_copies();
      });
    }
    store(block, task);
  }

  CANDOR_EVERYWHERE Task task_of(int index) const {
    using Keys = Causality::Keys;
    const auto across = static_cast<int>(divide_up(right.lines.count, tile_columns));
    const auto down = static_cast<int>(divide_up(rows.count, tile_rows));
    const int turn = index / across / batch[0].count;
    Task task{};
    task.column = index % across * tile_columns;
    task.matrix = index / across % batch[0].count;
    // The rows that have the most terms under causality come first.
    task.row = (causality.keys == Keys::rows ? turn : down - 1 - turn) * tile_rows;

    std::int64_t first = 0;
    std::int64_t end = left.depth.count;
    if (causality.keys != Keys::none) {
      const std::int64_t lead = std::int64_t{*causality.first_query} + causality.queries_before;
      const std::int64_t keys_seen = lead + task.row + tile_rows;
      task.is_hidden = causality.keys == Keys::columns && task.column >= keys_seen;
      if (causality.keys == Keys::depth && keys_seen < end) end = keys_seen;
      if (causality.keys == Keys::rows && task.row > lead) {
        first = (task.row - lead) * causality.group;
      }
    }
    task.end_stage = static_cast<int>(divide_up(end, stage_depth));
    task.first_stage = first < end ? static_cast<int>(first / stage_depth) : task.end_stage;
    return task;
  }

  template <class Side>
  CANDOR_EVERYWHERE static void fill(float* stage, const float* values, bool has_runs,
                                     const std::int64_t* lines, const std::int64_t* depth,
                                     int thread) {
    if (has_runs) {
      Side::template fill<lanes, most_threads>(stage, values, lines, depth, thread);
    } else {
      Side::template fill<1, most_threads>(stage, values, lines, depth, thread);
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
      const auto a = Left::read(stage, left_group(thread), first);
      const auto b = Right::read(stage + Left::floats, right_group(thread), first);
      CANDOR_UNROLL
      for (int k = 0; k < lanes; ++k) {
        CANDOR_UNROLL
        for (int i = 0; i < own_rows; ++i) {
          CANDOR_UNROLL
          for (int j = 0; j < own_columns; ++j) sums[i][j] += a[k][i] * b[k][j];
        }
      }
    }
  }

  /// Through shared memory, so that neighbouring threads write neighbouring columns.
  template <class Block>
  CANDOR_EVERYWHERE void store(Block& block, const Task& task) const {
    Shared& shared = block.shared;
    block.each([&](int thread, Own& sums) {
      CANDOR_UNROLL
      for (int i = 0; i < own_rows; ++i) {
        float* row = shared.floats.data() + Left::line_of(left_group(thread), i) * tile_pitch;
        CANDOR_UNROLL
        for (int j = 0; j < own_columns; ++j) {
          row[Right::line_of(right_group(thread), j)] = sums[i][j];
        }
      }
      if (thread < tile_rows) shared.left_lines[thread] = rows(task.row + thread);
    });
    block.each([&](int thread, Own&) {
      const int column = thread % tile_columns;
      if (task.column + column >= right.lines.count) return;
      float* start = out + batch[2](task.matrix) + task.column + column;
      for (int row = thread / tile_columns; row < tile_rows; row += most_threads / tile_columns) {
        const std::int64_t place = shared.left_lines[row];
        if (place >= 0) {
          start[place] = shared.floats[row * tile_pitch + column] + (adds ? start[place] : 0);
        }
      }
    });
  }
};

inline constexpr std::array<TileShape, 3> tile_shapes{
    {{64, 32, 4}, {64, 64, 4}, {largest_tile, 64, 8}}};

template <Deep deep, std::size_t shape>
using ProductsInTiles = TiledProducts<deep, tile_shapes[shape].rows, tile_shapes[shape].columns,
                                      tile_shapes[shape].own_columns>;

}  // namespace candor::detail::cuda
