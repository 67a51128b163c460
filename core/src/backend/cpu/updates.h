#pragma once

#include <span>
#include <vector>

#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "graph/buffer.h"

namespace candor::detail::cpu {

/// Makes all of a plan's updates in one parallel stretch, where most would be too small to share.
class UpdateRunner {
 public:
  explicit UpdateRunner(std::span<const Instruction> updates);

  /// `operands_of` takes an update's place in the list.
  template <class OperandsOf>
  void run(OperandsOf operands_of) {
    threads_.share_out(std::ssize(task_starts_) - 1, [&](Task task) {
      for (std::size_t i = task_starts_[task.number]; i < task_starts_[task.number + 1]; ++i) {
        Operands io = operands_of(pieces_[i].update);
        io.scratch = scratch_->data() + task.part * part_bytes_;
        updates_[pieces_[i].update].run(io, pieces_[i].begin, pieces_[i].end);
      }
    });
  }

 private:
  /// Some elements of one update.
  struct Piece {
    std::size_t update;
    std::int64_t begin;
    std::int64_t end;
  };

  Partition threads_;
  std::vector<FormulaRun> updates_;
  std::vector<Piece> pieces_;
  std::vector<std::size_t> task_starts_{0};
  std::size_t part_bytes_ = Buffer::alignment;
  BufferPtr scratch_;
};

}  // namespace candor::detail::cpu
