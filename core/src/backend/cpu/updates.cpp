#include "backend/cpu/updates.h"

namespace candor::detail::cpu {
namespace {

/// Only a replica's own slice counts.
Slice::Extent extent_of(const Instruction& update) {
  return update.slice.of(update.outputs.front().elements());
}

std::int64_t elements_in(std::span<const Instruction> updates) {
  std::int64_t elements = 0;
  for (const Instruction& update : updates) elements += extent_of(update).size;
  return elements;
}

}  // namespace

UpdateRunner::UpdateRunner(std::span<const Instruction> updates)
    : threads_(elements_in(updates), 8) {
  constexpr std::int64_t tasks_each = 8;
  constexpr std::int64_t whole_blocks = 2048;
  const std::int64_t task_size =
      divide_up(threads_.count(), threads_.parts() * tasks_each * whole_blocks) * whole_blocks;
  std::int64_t filled = 0;
  for (const Instruction& update : updates) {
    const auto [begin, size] = extent_of(update);
    updates_.push_back(size > 0 ? make_formula_run(update) : FormulaRun());
    part_bytes_ = std::max(part_bytes_, updates_.back().scratch_bytes);
    for (std::int64_t at = begin; at < begin + size; at += task_size) {
      pieces_.push_back({updates_.size() - 1, at, std::min(at + task_size, begin + size)});
      filled += pieces_.back().end - at;
      if (2 * filled < task_size) continue;
      task_starts_.push_back(pieces_.size());
      filled = 0;
    }
  }
  if (filled > 0) task_starts_.push_back(pieces_.size());
  scratch_ = std::make_shared<Buffer>(threads_.parts() * part_bytes_);
}

}  // namespace candor::detail::cpu
