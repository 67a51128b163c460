#include <array>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

constexpr std::int64_t panel_width = lanes * widest_tile;

/// Goes through what a product has Ahead, by one step for each term. Blocks take turns at the two.
struct Fetcher {
  struct Cursor {
    const float* next;
    std::int64_t step;
  };
  Cursor current;
  Cursor waiting;

  [[gnu::always_inline]] void advance() {
    __builtin_prefetch(current.next, 0, 2);
    current.next += current.step;
  }
  void turn() {
    if (waiting.step > 0) *this = {waiting, current};
  }
};

struct NoFetcher {
  static void advance() {}
  static void turn() {}
};

/// A block of a product's result that stays in registers while its terms are added.
template <int height, int width>
struct Accumulators {
  using Sources = std::array<const float*, height>;
  std::array<std::array<Vector, width>, height> sums;

  template <class Body>
  [[gnu::always_inline]] void for_each(Body body) {
#pragma GCC unroll 32
    for (int i = 0; i < height * width; ++i) {
      body(i / width, i % width * lanes, sums[i / width][i % width]);
    }
  }

  /// Rows past the last of `rows` repeat it, so that any height can be computed.
  template <class Source>
  [[gnu::always_inline]] static Sources sources(std::int64_t rows, Source source) {
    Sources all;
#pragma GCC unroll 8
    for (int row = 0; row < height; ++row) all[row] = source(row < rows ? row : rows - 1);
    return all;
  }

  [[gnu::always_inline]] void add(const Sources& left, std::int64_t at, std::int64_t left_step,
                                  const float* right, std::int64_t right_step, std::int64_t depth,
                                  auto& fetcher) {
#pragma GCC unroll 2
    for (; depth > 0; --depth, at += left_step, right += right_step) {
      fetcher.advance();
      std::array<Vector, width> factors;
#pragma GCC unroll 4
      for (int i = 0; i < width; ++i) factors[i] = AllLanes::load(right + i * lanes);
#pragma GCC unroll 32
      for (int i = 0; i < height * width; ++i) {
        multiply_add(sums[i / width][i % width], left[i / width][at], factors[i % width]);
      }
    }
  }

  /// Calls `store(row, column, lanes, sum)` in a small loop, for results that need more than a
  /// plain store.
  template <class Store>
  [[gnu::always_inline]] void store_slowly(std::int64_t rows, std::int64_t columns, Store store) {
    std::array<Vector, height * width> spilled;
    for_each([&](int row, int column, Vector sum) { spilled[row * width + column / lanes] = sum; });
    for (std::int64_t row = 0; row < rows; ++row) {
      for_each_vector(columns, [&](std::int64_t column, auto part) {
        store(row, column, part, spilled[row * width + column / lanes]);
      });
    }
  }
};

/// The part of a product's result that one set of accumulators holds.
struct Block {
  std::int64_t row;
  std::int64_t rows;
  std::int64_t column;
  std::int64_t columns;
  const float* panel;
};

/// Asks for what a block will touch when it is stored, to arrive while it is computed.
template <int width, class Place>
[[gnu::always_inline]] inline void fetch_rows(const float* tensor, std::int64_t rows, Place place) {
  if (tensor == nullptr) return;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (int i = 0; i < width * lanes; i += 16) __builtin_prefetch(tensor + place(row) + i);
  }
}

/// What `finish` does, for a whole block in registers. `places` are its rows', from `column` on.
template <int height, int width>
[[gnu::always_inline]] inline void finish_block(Accumulators<height, width>& block,
                                                const Epilogue& e, const std::int64_t* places,
                                                std::int64_t column, float* result) {
  const auto with = [&](const float* values, bool by_row, auto use) __attribute__((always_inline)) {
    if (values == nullptr) return;
    block.for_each([&](int row, int at, Vector& sum) {
      use(sum, AllLanes::load(values + (by_row ? places[row] : 0) + column + at));
    });
  };
  if (e.scale != nullptr) {
    block.for_each([&](int, int at, Vector& sum) {
      sum = sum * AllLanes::load(e.scale + column + at) + AllLanes::load(e.shift + column + at);
    });
  } else {
    with(e.shift, false, [](Vector& sum, Vector shift) { sum += shift; });
  }
  with(e.addend, true, [](Vector& sum, Vector addend) { sum += addend; });
  if (e.relu) block.for_each([&](int, int, Vector& sum) { sum = rectify(sum, e.cap); });
  with(e.mask, true, [&](Vector& sum, Vector mask) { sum = rectified_gradient(sum, mask, e.cap); });
  block.for_each([&](int row, int at, Vector sum) {
    AllLanes::store(result + places[row] + column + at, sum);
  });
}

template <int height, int width>
[[gnu::always_inline]] inline void multiply_block(const PatchProduct& p, const Block& b,
                                                  auto& fetcher) {
  const auto place = [&](std::int64_t row) { return p.places[b.row + row] + b.column; };
  fetch_rows<width>(p.result, b.rows, place);
  fetch_rows<width>(p.epilogue.addend, b.rows, place);
  fetch_rows<width>(p.epilogue.mask, b.rows, place);
  Accumulators<height, width> block;
  block.for_each([](int, int, Vector& sum) { sum = Vector{}; });
  const auto left =
      block.sources(b.rows, [&](auto row) { return p.left + p.patches[b.row + row]; });
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    block.add(left, run->offset, 1, b.panel + run->row * p.right.row_step, p.right.row_step,
              run->length, fetcher);
  }
  const std::int64_t* places = p.places + b.row;
  float* result = p.result;
  if (b.rows == height && b.columns == width * lanes) {
    return finish_block(block, p.epilogue, places, b.column, result);
  }
  block.store_slowly(
      b.rows, b.columns,
      [=, first = b.column, epilogue = p.epilogue](auto row, auto column, auto part, Vector sum) {
        finish(sum, epilogue, part, first + column, places[row] + first + column, result);
      });
}

template <int height, int width>
[[gnu::always_inline]] inline void multiply_block(const MatrixProduct& p, const Block& b,
                                                  auto& fetcher) {
  constexpr std::int64_t long_enough = 32;
  if (p.depth >= long_enough) {
    fetch_rows<width>(p.result + b.column, b.rows,
                      [&](std::int64_t row) { return (b.row + row) * p.result_row_step; });
  }
  Accumulators<height, width> block;
  block.for_each([](int, int, Vector& sum) { sum = Vector{}; });
  const auto left =
      block.sources(b.rows, [&](auto row) { return p.left + (b.row + row) * p.left_row_step; });
  block.add(left, 0, p.left_depth_step, b.panel, p.right.row_step, p.depth, fetcher);
  const std::int64_t step = p.result_row_step;
  float* result = p.result + b.row * step + b.column;
  if (b.rows < height || b.columns < width * lanes) {
    block.store_slowly(b.rows, b.columns,
                       [=, adds = p.accumulate](auto row, auto column, auto part, Vector sum) {
                         float* place = result + row * step + column;
                         part.store(place, adds ? sum + part.load(place) : sum);
                       });
    return;
  }
  if (p.accumulate) {
    block.for_each([&](int row, int column, Vector& sum) {
      sum += AllLanes::load(result + row * step + column);
    });
  }
  block.for_each(
      [&](int row, int column, Vector sum) { AllLanes::store(result + row * step + column, sum); });
}

/// One panel's columns, for all rows.
template <int width, class Product, class Fetch>
[[gnu::noinline]] Fetch multiply_panel(const Product& product, Block block, Fetch fetcher) {
  constexpr int tall = width == widest_tile ? 6 : 8;
  constexpr int low = 4;
  while (block.row < product.rows) {
    const std::int64_t left = product.rows - block.row;
    // Two low blocks waste less than a tall one and a low one.
    if (left <= low || (left > tall && left - low <= low)) {
      block.rows = left < low ? left : low;
      multiply_block<low, width>(product, block, fetcher);
    } else {
      block.rows = left < tall ? left : tall;
      multiply_block<tall, width>(product, block, fetcher);
    }
    block.row += block.rows;
    fetcher.turn();
  }
  return fetcher;
}

template <int width = widest_tile, class Product>
void multiply_narrowest(const Product& product, const Block& block, Fetcher& fetcher) {
  if constexpr (width > 1) {
    if (block.columns <= (width - 1) * lanes) {
      return multiply_narrowest<width - 1>(product, block, fetcher);
    }
  }
  if (fetcher.current.step > 0) {
    fetcher = multiply_panel<width>(product, block, fetcher);
  } else {
    multiply_panel<width>(product, block, NoFetcher());
  }
}

std::int64_t depth_of(const MatrixProduct& product) { return product.depth; }

std::int64_t depth_of(const PatchProduct& product) {
  std::int64_t depth = 0;
  for (std::int64_t i = 0; i < product.run_count; ++i) depth += product.runs[i].length;
  return depth;
}

template <class Product>
Fetcher fetcher_for(const Product& p) {
  if (p.ahead.floats <= 0 && p.also_ahead.floats <= 0) return {};
  const std::int64_t down = p.columns < panel_width ? (p.rows + 7) / 8 : (p.rows + 5) / 6;
  const std::int64_t blocks = (p.columns + panel_width - 1) / panel_width * down;
  const bool has_turns = p.ahead.floats > 0 && p.also_ahead.floats > 0;
  const std::int64_t steps = (has_turns ? (blocks + 1) / 2 : blocks) * depth_of(p);
  if (steps == 0) return {};
  // In floats, as a division of integers would show in a small product.
  const auto cursor = [share = 1 / static_cast<float>(steps)](const Ahead& ahead) {
    const auto step = static_cast<std::int64_t>(static_cast<float>(ahead.floats) * share + 0.99F);
    return Fetcher::Cursor{ahead.start, step < 16 ? step : 16};  // At most a cache line.
  };
  return p.ahead.floats > 0 ? Fetcher{cursor(p.ahead), cursor(p.also_ahead)}
                            : Fetcher{cursor(p.also_ahead), {}};
}

template <class Product>
void multiply_panels(const Product& product) {
  Fetcher fetcher = fetcher_for(product);
  const float* panel = product.right.data;
  for (std::int64_t column = 0; column < product.columns; column += panel_width) {
    const std::int64_t left = product.columns - column;
    const Block block{0, 0, column, left < panel_width ? left : panel_width, panel};
    multiply_narrowest(product, block, fetcher);
    panel += product.right.panel_step;
  }
}

}  // namespace

void multiply_patches(const PatchProduct& product) { multiply_panels(product); }
void multiply_matrices(const MatrixProduct& product) { multiply_panels(product); }

void dot_rows(const float* matrix, std::int64_t rows, std::int64_t depth, const float* vector,
              float* result) {
  // Each of these reads its own part of the matrix from end to end, which suits the prefetcher.
  constexpr int streams = 8;
  const std::int64_t each = (rows + streams - 1) / streams;
  for (std::int64_t first = 0; first < each; ++first) {
    const auto row = [=](std::int64_t i) {
      return first + i * each < rows ? first + i * each : first;
    };
    Accumulators<streams, 1> block;
    block.for_each([](int, int, Vector& sum) { sum = Vector{}; });
    const auto starts = block.sources(streams, [&](int i) { return matrix + row(i) * depth; });
    for_each_vector(depth, [&](std::int64_t at, auto part) {
      const Vector factors = part.load(vector + at);
      block.for_each([&](int i, int, Vector& sum) { sum += part.load(starts[i] + at) * factors; });
    });
    block.for_each([&](int i, int, Vector sum) {
      float total = 0;
#pragma omp simd reduction(+ : total)
      for (int lane = 0; lane < lanes; ++lane) total += sum[lane];
      result[row(i)] = total;
    });
  }
}

void finish_rows(const Epilogue& epilogue, std::int64_t rows, std::int64_t columns, float* y) {
  for (std::int64_t start = 0; start < rows * columns; start += columns) {
    for_each_vector(columns, [=](std::int64_t column, auto part) {
      finish(part.load(y + start + column), epilogue, part, column, start + column, y);
    });
  }
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
