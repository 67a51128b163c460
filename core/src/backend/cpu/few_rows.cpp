#include "backend/cpu/few_rows.h"

#include <array>

#include "backend/cpu/conv/blocks.h"

namespace candor::detail::cpu {
namespace {

/// Adds a few rows of the matrix at a time to a stretch of the result, which stays in cache.
Kernel by_rows(const Product& p) {
  constexpr std::int64_t streams = 16;  // About as many as the CPU's prefetcher follows.
  constexpr std::int64_t widest = 2048;
  const ProductLoops* simd = &loops().products;
  const Partition threads = threads_for(p.m * p.k * p.n);
  const std::int64_t stretches = round_up(divide_up(p.n, widest), threads.parts());
  const auto add = [=](const Operands& io, Range terms, Range columns, Panels right) {
    simd->multiply_matrices({.rows = p.m,
                             .columns = columns.size(),
                             .depth = terms.size(),
                             .left = io.in(0) + terms.begin,
                             .left_row_step = p.k,
                             .left_depth_step = 1,
                             .right = right,
                             .result = io.out() + columns.begin,
                             .result_row_step = p.n,
                             .accumulate = terms.begin > 0});
  };
  const auto run = [=](const Operands& io) {
    threads.share_out(stretches, [&](Task task) {
      const Range all = Range{0, p.n}.share(task.number, stretches, simd->panel_width);
      // The loop reads whole vectors, so the columns after the last of those are copied.
      const Range rest{all.end - all.size() % simd->lanes, all.end};
      std::array<float, streams * cache_line> copied{};
      Range{0, p.k}.in_blocks(streams, [&](Range terms) {
        const float* rows = io.in(1) + terms.begin * p.n;
        add(io, terms, {all.begin, rest.begin}, {rows + all.begin, p.n, simd->panel_width});
        if (rest.size() == 0) return;
        simd->copy_rows(
            {terms.size(), rest.size(), rows + rest.begin, p.n, copied.data(), cache_line});
        add(io, terms, rest, {copied.data(), cache_line, 0});
      });
    });
  };
  return {.run = run, .name = "few rows"};
}

/// Computes the result's transpose, for which the matrix is the left side and only the rows are
/// packed.
Kernel by_columns(const Product& p) {
  // Each of these reads its own part of a block from end to end, which suits the prefetcher.
  constexpr std::int64_t streams = 8;
  constexpr std::int64_t block_columns = 33 * streams;
  const ProductLoops* simd = &product_loops(p.m);
  const std::int64_t width = round_up(p.m, simd->lanes);
  const std::int64_t packed_floats = round_up(p.k * width, cache_line);
  const Partition threads = threads_for(width * p.k * p.n);
  const auto run = [=](const Operands& io) {
    auto* packed = reinterpret_cast<float*>(io.scratch);
    simd->transpose_rows({p.m, p.k, io.in(0), p.k, packed, width});
    threads.share_out(divide_up(p.n, block_columns), [&](Task task) {
      const Range columns{task.number * block_columns,
                          std::min(p.n, (task.number + 1) * block_columns)};
      float* piece = packed + packed_floats + task.part * block_columns * width;
      const std::int64_t each = divide_up(columns.size(), streams);
      for (std::int64_t first = 0; first < each; ++first) {
        simd->multiply_matrices({.rows = divide_up(columns.size() - first, each),
                                 .columns = width,
                                 .depth = p.k,
                                 .left = io.in(1) + (columns.begin + first) * p.k,
                                 .left_row_step = each * p.k,
                                 .left_depth_step = 1,
                                 .right = {packed, width, simd->panel_width},
                                 .result = piece + first * width,
                                 .result_row_step = each * width,
                                 .accumulate = false});
      }
      simd->transpose_rows({columns.size(), p.m, piece, width, io.out() + columns.begin, p.n});
    });
  };
  return {
      .run = run,
      .scratch_bytes = (packed_floats + threads.parts() * block_columns * width) * sizeof(float),
      .name = "few rows"};
}

/// One row against a transposed matrix: a dot product for each result.
Kernel by_dots(const Product& p) {
  const Partition columns(p.n, p.k / cache_line + 1);
  const auto run = [=, dot_rows = loops().products.dot_rows](const Operands& io) {
    columns.run([&](int, std::int64_t begin, std::int64_t end) {
      dot_rows(io.in(1) + begin * p.k, end - begin, p.k, io.in(0), io.out() + begin);
    });
  };
  return {.run = run, .name = "few rows"};
}

}  // namespace

bool has_few_rows(const Product& p) {
  if (p.transpose_a || p.k * p.n < (1 << 18)) return false;
  if (p.m == 1) return p.transpose_b;
  // Packing costs far less while the matrix stays in the last-level cache.
  if (p.k * p.n < (1 << 23)) return p.m >= 4 && p.m <= (p.transpose_b ? 16 : 8);
  return p.m <= 16;
}

Kernel make_few_rows(const Product& p) {
  if (!p.transpose_b) return by_rows(p);
  return p.m == 1 ? by_dots(p) : by_columns(p);
}

}  // namespace candor::detail::cpu
