#pragma once

#include "backend/cpu/conv/blocks.h"

namespace candor::detail::cpu {

/// A product's result, cut into blocks of columns and chunks of rows for the threads to share. Each
/// thread prepares the weights of the block that it works on, so none waits for another.
class Grid {
 public:
  /// The weights of `cached_columns` fit in one core's cache.
  Grid(Partition threads, std::int64_t rows, std::int64_t columns, std::int64_t cached_columns,
       const ProductLoops& loops)
      : threads_(threads), columns_(columns) {
    // Cutting the rows repeats the work on the weights, and cutting the columns that on the rows.
    const auto cost = [&](std::int64_t across) {
      return rows * across / parts() + 2 * columns / across;
    };
    std::int64_t across = 1;
    for (std::int64_t more = 2;
         more <= std::min<std::int64_t>(parts(), columns / loops.panel_width); ++more) {
      if (parts() % more == 0 && cost(more) < cost(across)) across = more;
    }
    block_ = std::min({columns, round_up(divide_up(columns, across), loops.panel_width),
                       round_up(cached_columns, widest_panel)});
    shares_ = parts() / across;
    const std::int64_t wanted = divide_up(tasks_each * across, blocks());
    chunks_ =
        parts() == 1 ? 1 : std::clamp<std::int64_t>(rows / shares_ / (2 * whole_rows), 1, wanted);
  }

  int parts() const { return threads_.parts(); }
  std::int64_t block_columns() const { return block_; }
  std::int64_t row_chunks() const { return shares_ * chunks_; }

  /// Calls `compute(part, columns, row chunk)` for each task, after `prepare(part, columns)` unless
  /// that part's last task had the same columns.
  template <class Prepare, class Compute>
  void run(Prepare prepare, Compute compute) const {
    const auto block_of = [&](std::int64_t task) { return task / chunks_ % blocks(); };
    threads_.share_out(row_chunks() * blocks(), [&](Task task) {
      const std::int64_t first = block_of(task.number) * block_;
      const Range columns{first, std::min(first + block_, columns_)};
      if (task.previous < 0 || block_of(task.previous) != block_of(task.number)) {
        prepare(task.part, columns);
      }
      compute(task.part, columns,
              task.number / chunks_ / blocks() * chunks_ + task.number % chunks_);
    });
  }

 private:
  static constexpr std::int64_t tasks_each = 16;
  static constexpr std::int64_t widest_panel = 64;

  std::int64_t blocks() const { return divide_up(columns_, block_); }

  Partition threads_;
  std::int64_t columns_;
  std::int64_t block_;
  std::int64_t shares_;  ///< Of the rows, each of which goes through all the blocks.
  std::int64_t chunks_;  ///< In each share.
};

}  // namespace candor::detail::cpu
