#include <algorithm>

#include "plan/arena_layout.h"
#include "plan/passes.h"
#include "plan/row_groups.h"

namespace candor::detail {

void fuse_row_blocks(Program& program) {
  constexpr std::int64_t fewest_rows = 1024;
  constexpr std::size_t fewest_instructions = 12;
  constexpr std::size_t cached_bytes = 1 << 20;
  std::int64_t rows = 0;
  for (const Instruction& instruction : program.instructions) {
    if (instruction.op == Op::send) return;  // Replicas keep to one order of collectives.
    if (instruction.op == Op::matmul && instruction.outputs[0].shape.rank() == 2) {
      rows = std::max(rows, instruction.inputs[0].shape[0]);
    }
  }
  if (rows < fewest_rows) return;
  RowGroups groups(program, program.instructions, rows);
  const auto is_product_of_rows = [=](const Instruction& i) {
    return i.op == Op::matmul && i.inputs[0].shape[0] == rows;
  };
  if (groups.member_count() < fewest_instructions || groups.leaves_out_any(is_product_of_rows)) {
    return;
  }
  const auto fuse = [](Program& block) {
    fuse_neighbours(block);
    fuse_elementwise(block);
  };
  Program tall = groups.for_rows(128);
  fuse(tall);
  program.instructions =
      std::move(groups).rewritten(least_arena_bytes(tall) > cached_bytes ? 64 : 128, fuse);
}

}  // namespace candor::detail
