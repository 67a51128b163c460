#include <algorithm>

#include "plan/passes.h"
#include "plan/row_groups.h"

namespace candor::detail {
namespace {

/// A smaller tensor stays in the cores' caches by itself.
constexpr std::int64_t large = 1 << 18;
constexpr std::int64_t block_elements = 1 << 14;
/// Fewer would leave many cores idle.
constexpr std::int64_t fewest_blocks = 16;

const Value& largest_in(const Instruction& instruction) {
  const Value* largest = &instruction.outputs.front();
  for (const Value& input : instruction.inputs) {
    if (input.elements() > largest->elements()) largest = &input;
  }
  return *largest;
}

bool is_large(const Instruction& instruction) {
  return largest_in(instruction).elements() >= large;
}

/// The instructions from the first of `code`, which is large, up to one that blocks of its rows
/// have no place for. The small ones among them can be sorted around the blocks.
std::span<const Instruction> stretch_from(std::span<const Instruction> code, std::int64_t rows) {
  const auto fits = [=](const Instruction& i) {
    return (i.op == Op::map || i.op == Op::reduce || i.op == Op::strided_read) &&
           (!is_large(i) || roles_in(i, rows));
  };
  return {code.begin(), std::ranges::find_if_not(code, fits)};
}

/// Nothing if it would not spare memory a whole tensor.
std::optional<std::vector<Instruction>> in_blocks(const Program& program,
                                                  std::span<const Instruction> stretch) {
  const auto reduces = [](const Instruction& i) { return i.op == Op::reduce && is_large(i); };
  if (stretch.size() < 2 || std::ranges::none_of(stretch, reduces)) return std::nullopt;
  const Value& first = largest_in(stretch.front());
  const std::int64_t rows = first.shape[0];
  const std::int64_t width = first.elements() / rows;
  if (rows < fewest_blocks || width > large) return std::nullopt;
  RowGroups groups(program, stretch, rows);
  if (groups.hidden_bytes() < large * sizeof(float)) return std::nullopt;
  return std::move(groups).rewritten(std::max<std::int64_t>(1, block_elements / width));
}

}  // namespace

void fuse_reductions(Program& program) {
  if (std::ranges::none_of(program.instructions, is_large)) return;
  std::vector<Instruction> fused;
  for (std::span<const Instruction> left = program.instructions; !left.empty();) {
    std::span<const Instruction> stretch;
    if (is_large(left.front())) stretch = stretch_from(left, largest_in(left.front()).shape[0]);
    if (stretch.empty()) stretch = left.first(1);
    if (const auto rewritten = in_blocks(program, stretch)) {
      fused.insert(fused.end(), rewritten->begin(), rewritten->end());
    } else {
      fused.insert(fused.end(), stretch.begin(), stretch.end());
    }
    left = left.subspan(stretch.size());
  }
  program.instructions = std::move(fused);
}

}  // namespace candor::detail
