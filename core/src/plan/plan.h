#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "graph/buffer.h"
#include "plan/arena_layout.h"
#include "plan/backend.h"

namespace candor::detail {

/// A Fault, with the node of the walk whose kernel raised it.
struct LocatedFault {
  Diagnostic diagnostic;
  int source;
};

/// A program with its kernels chosen and its memory laid out. It holds no data, so it serves every
/// graph of the same structure.
class Plan {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  Plan(Program program, const Backend& backend, int threads);

  const Program& program() const { return program_; }
  std::span<const Kernel> kernels() const { return kernels_; }
  /// If profiling: when each kernel of the latest run began, and then when the last ended.
  std::span<const Moment> moments() const { return moments_; }
  std::size_t arena_bytes() const { return layout_.bytes; }

  /// Returns a buffer for each of the program's outputs. `overwritable` has an entry for each state
  /// of each update, in order: whether its new value may replace the old one in its buffer. With
  /// `peers`, no update runs unless every replica has got that far.
  std::vector<BufferPtr> run(std::span<const BufferPtr* const> inputs,
                             std::span<const char> overwritable, std::byte* arena, Peers* peers);

 private:
  static constexpr int none = -1;

  /// Where an output's buffer comes from.
  struct Output {
    int storage = 0;
    std::size_t bytes = 0;
    int same_as_input = none;
    int same_as_output = none;
    int update_state = none;  ///< Its place in `overwritable`.
    int old_value = none;     ///< The input that it may then replace.
  };

  void plan_outputs();
  void launch(std::byte* arena, Peers* peers);

  Program program_;
  const Backend& backend_;
  int threads_;
  std::vector<Kernel> kernels_;
  std::size_t first_update_ = 0;  ///< The updates are the last instructions.
  ArenaLayout layout_;
  std::vector<Output> outputs_;
  std::vector<int> operand_storages_;  ///< Each instruction's inputs and then its outputs.
  std::vector<Moment> moments_;

  // Kept between runs only to save allocations.
  std::vector<void*> addresses_;
  std::vector<void*> operands_;
};

}  // namespace candor::detail
