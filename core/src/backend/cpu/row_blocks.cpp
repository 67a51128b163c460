#include "plan/row_blocks.h"

#include <algorithm>
#include <memory>

#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "backend/cpu/simd/loops.h"
#include "backend/cpu/thread_team.h"
#include "plan/arena_layout.h"

namespace candor::detail::cpu {
namespace {

std::size_t aligned(std::size_t bytes) {
  return (bytes + Buffer::alignment - 1) / Buffer::alignment * Buffer::alignment;
}

/// One thread's kernels for a block, which run on memory that it is told of.
class BlockPlan {
 public:
  explicit BlockPlan(const Program& program) : program_(program), addresses_(program.storages) {
    for (const Instruction& instruction : program.instructions) {
      kernels_.push_back(make_kernel(instruction));
    }
    layout_ = lay_out_arena(program, kernels_);
    std::size_t most_operands = 0;
    for (const Instruction& i : program.instructions) {
      most_operands = std::max(most_operands, i.inputs.size() + i.outputs.size());
    }
    operands_.reserve(most_operands);
  }

  std::size_t arena_bytes() const { return layout_.bytes; }
  void*& input(std::size_t i) { return addresses_[program_.inputs[i]]; }
  void*& output(std::size_t i) { return addresses_[program_.outputs[i]]; }

  void run(std::byte* arena) {
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const Instruction& instruction = program_.instructions[i];
      operands_.clear();
      for (const auto* values : {&instruction.inputs, &instruction.outputs}) {
        for (const Value& value : *values) {
          const std::size_t offset = layout_.offsets[value.storage];
          operands_.push_back(offset == ArenaLayout::outside ? addresses_[value.storage]
                                                             : arena + offset);
        }
      }
      kernels_[i].run({operands_.data(), operands_.data() + instruction.inputs.size(),
                       arena + layout_.scratch[i]});
    }
  }

 private:
  const Program& program_;
  std::vector<Kernel> kernels_;
  ArenaLayout layout_;
  std::vector<void*> addresses_;
  std::vector<void*> operands_;
};

/// A thread's scratch memory has its totals, one block's sums, what it has set aside of its totals,
/// and its arena.
class BlockRunner {
 public:
  explicit BlockRunner(const Instruction& instruction)
      : blocks_(instruction.row_blocks),
        threads_(divide_up(blocks_->rows, blocks_->block_rows), 1 << 20) {
    for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
      if (blocks_->outputs[i].row_bytes > 0) continue;
      sums_.push_back({i, sums_bytes_, instruction.outputs[i].elements()});
      sums_bytes_ += aligned(instruction.outputs[i].bytes());
    }
    const ThreadTeam alone(1);
    const BlockPlan whole(blocks_->programs.front());
    plans_ = std::vector(threads_.parts(), whole);
    // Only the last thread can have the short block.
    if (blocks_->programs.size() > 1) plans_.emplace_back(blocks_->programs.back());
    part_bytes_ =
        3 * sums_bytes_ + aligned(std::max(whole.arena_bytes(), plans_.back().arena_bytes()));
  }

  std::size_t scratch_bytes() const { return threads_.parts() * part_bytes_; }

  void operator()(const Operands& io) {
    threads_.run([&](int part, std::int64_t begin, std::int64_t end) {
      std::byte* scratch = io.scratch + part * part_bytes_;
      std::byte* set_aside = scratch + 2 * sums_bytes_;
      // One total of many blocks would drift.
      constexpr std::int64_t blocks_in_total = 128;
      const bool is_long = end - begin > blocks_in_total;
      std::fill_n(scratch, sums_bytes_, std::byte{0});
      if (is_long) std::fill_n(set_aside, sums_bytes_, std::byte{0});
      for (std::int64_t i = begin; i < end; ++i) {
        const bool is_short = (i + 1) * blocks_->block_rows > blocks_->rows;
        run_block(is_short ? plans_.back() : plans_[part], io, i * blocks_->block_rows, scratch);
        if (!is_long || i % blocks_in_total != 0) continue;
        add_sums(scratch, set_aside);
        std::fill_n(scratch, sums_bytes_, std::byte{0});
      }
      if (is_long) add_sums(set_aside, scratch);
    });
    for (int part = 1; part < threads_.parts(); ++part) {
      add_sums(io.scratch + part * part_bytes_, io.scratch);
    }
    for (const Sum& sum : sums_) {
      const std::array<Lane<float>, 2> sides{{{reinterpret_cast<float*>(io.scratch + sum.offset)},
                                              {&blocks_->outputs[sum.output].scale, true}}};
      loops().map(Function::multiply, sides.data(), io.out(sum.output), sum.elements);
    }
  }

 private:
  struct Sum {
    std::size_t output;
    std::size_t offset;
    std::int64_t elements;
  };

  void add_sums(const std::byte* from, std::byte* to) const {
    for (const Sum& sum : sums_) {
      loops().column_sums({sum.elements, sum.elements},
                          reinterpret_cast<const float*>(from + sum.offset),
                          reinterpret_cast<float*>(to + sum.offset));
    }
  }

  void run_block(BlockPlan& plan, const Operands& io, std::int64_t first_row,
                 std::byte* scratch) const {
    for (std::size_t i = 0; i < blocks_->inputs.size(); ++i) {
      plan.input(i) =
          static_cast<std::byte*>(io.inputs[i]) + first_row * blocks_->inputs[i].row_bytes;
    }
    for (std::size_t i = 0; i < blocks_->outputs.size(); ++i) {
      plan.output(i) = io.out<std::byte>(i) + first_row * blocks_->outputs[i].row_bytes;
    }
    for (const Sum& sum : sums_) plan.output(sum.output) = scratch + sums_bytes_ + sum.offset;
    plan.run(scratch + 3 * sums_bytes_);
    add_sums(scratch + sums_bytes_, scratch);
  }

  std::shared_ptr<const RowBlocks> blocks_;
  Partition threads_;
  std::vector<Sum> sums_;
  std::size_t sums_bytes_ = 0;
  std::size_t part_bytes_ = 0;
  std::vector<BlockPlan> plans_;
};

}  // namespace

Kernel make_row_blocks(const Instruction& instruction) {
  BlockRunner runner(instruction);
  const std::size_t scratch_bytes = runner.scratch_bytes();
  return {std::move(runner), scratch_bytes};
}

}  // namespace candor::detail::cpu
