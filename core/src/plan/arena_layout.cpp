#include "plan/arena_layout.h"

#include <algorithm>
#include <map>

#include "graph/buffer.h"

namespace candor::detail {
namespace {

/// A best-fit allocator of offsets, which merges neighbouring gaps.
class Space {
 public:
  std::size_t size() const { return size_; }

  std::size_t take(std::size_t wanted) {
    const std::size_t bytes = rounded(wanted);
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    }
    if (best == gaps_.end()) return grow(bytes);
    const auto [offset, length] = *best;
    gaps_.erase(best);
    if (length > bytes) gaps_[offset + bytes] = length - bytes;
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    const auto gap = gaps_.emplace(offset, rounded(bytes)).first;
    merge_with_next(gap);
    if (gap != gaps_.begin()) merge_with_next(std::prev(gap));
  }

 private:
  using Gaps = std::map<std::size_t, std::size_t>;  // Offset to length.

  static std::size_t rounded(std::size_t bytes) {
    return (std::max<std::size_t>(bytes, 1) + Buffer::alignment - 1) / Buffer::alignment *
           Buffer::alignment;
  }

  std::size_t grow(std::size_t bytes) {
    std::size_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      gaps_.erase(offset);
    }
    size_ = offset + bytes;
    return offset;
  }

  void merge_with_next(Gaps::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || gap->first + gap->second != next->first) return;
    gap->second += next->second;
    gaps_.erase(next);
  }

  Gaps gaps_;
  std::size_t size_ = 0;
};

/// Whether the kernel tolerates an overwrite at every place where it reads `storage`.
bool can_overwrite(const Instruction& instruction, const Kernel& kernel, int storage) {
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    if (instruction.inputs[i].storage == storage &&
        std::ranges::count(kernel.overwritable, i) == 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

ArenaLayout lay_out_arena(const Program& program, std::span<const Kernel> kernels) {
  const std::vector<Instruction>& code = program.instructions;
  constexpr std::size_t never = ~std::size_t{0};
  std::vector<std::size_t> freed_at(program.storages);
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const Value& output : code[i].outputs) freed_at[output.storage] = i;
    for (const Value& input : code[i].inputs) freed_at[input.storage] = i;
  }
  for (const int storage : program.inputs) freed_at[storage] = never;
  for (const int storage : program.outputs) freed_at[storage] = never;

  ArenaLayout layout{std::vector(program.storages, ArenaLayout::outside), {}};
  Space space;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const Instruction& instruction = code[i];
    const auto take_over_input = [&](const Value& output) {
      for (const std::size_t index : kernels[i].overwritable) {
        const Value& input = instruction.inputs[index];
        if (freed_at[input.storage] != i || input.bytes() != output.bytes()) continue;
        if (!can_overwrite(instruction, kernels[i], input.storage)) continue;
        layout.offsets[output.storage] = layout.offsets[input.storage];
        freed_at[input.storage] = never;
        return true;
      }
      return false;
    };
    const auto free_if_last = [&](const Value& value) {
      if (freed_at[value.storage] != i) return;
      space.give_back(layout.offsets[value.storage], value.bytes());
      freed_at[value.storage] = never;
    };

    for (const Value& output : instruction.outputs) {
      if (freed_at[output.storage] == never) continue;
      if (&output == &instruction.outputs.back() && take_over_input(output)) continue;
      layout.offsets[output.storage] = space.take(output.bytes());
    }
    layout.scratch.push_back(space.take(kernels[i].scratch_bytes));
    space.give_back(layout.scratch.back(), kernels[i].scratch_bytes);
    std::ranges::for_each(instruction.inputs, free_if_last);
    std::ranges::for_each(instruction.outputs, free_if_last);
  }
  layout.bytes = space.size();
  return layout;
}

}  // namespace candor::detail
