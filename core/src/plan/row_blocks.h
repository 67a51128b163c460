#pragma once

#include <vector>

#include "plan/program.h"

namespace candor::detail {

/// Many instructions as one, which takes a block of rows at a time through all of them. What lies
/// between them then stays in one core's cache, and the threads meet only at the end.
struct RowBlocks {
  /// How the blocks share one of the instruction's inputs or outputs.
  struct Operand {
    std::size_t row_bytes = 0;  ///< Each has its own rows; or if this is 0, all of it.
    float scale = 1;            ///< An output without rows is the blocks' sum, times this.
  };

  std::int64_t rows;
  std::int64_t block_rows;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// For a whole block, and then for the last if that is shorter. Their inputs and outputs are in
  /// the instruction's order.
  std::vector<Program> programs;
};

}  // namespace candor::detail
