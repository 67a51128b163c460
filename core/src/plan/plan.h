#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "graph/buffer.h"
#include "plan/arena_layout.h"
#include "plan/kernel.h"
#include "plan/task_log.h"

namespace candor::detail {

/// Takes a test that has to come out true, and that would have to wait for the device.
using Deferral = std::function<void(std::function<bool()>)>;

/// A Fault, with the node of the walk whose kernel raised it.
struct LocatedFault {
  Diagnostic diagnostic;
  int source;
};

/// What one run of a plan is given.
struct PlanRun {
  std::span<const BufferPtr* const> inputs;
  /// For each state of each update, in order: whether its new value may replace the old one in its
  /// buffer.
  std::span<const char> overwritable{};
  /// With these, no update runs unless every replica has got that far.
  Communicator* communicator = nullptr;
  /// With one, the device is not waited for, and its faults are looked for later.
  Deferral defer{};
};

/// A program with its kernels chosen and its memory laid out. It holds no data, so it serves every
/// graph of the same structure.
class Plan {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  const Program& program() const { return program_; }
  std::span<const Kernel> kernels() const { return kernels_; }
  /// If profiling: when each kernel of the latest run began, and then when the last ended. All
  /// updates count as the first.
  std::span<const Moment> moments() const { return moments_; }
  /// If profiling on a CPU: one for each kernel.
  std::span<const TaskLog> task_logs() const { return task_logs_; }
  std::size_t arena_bytes() const { return layout_.bytes; }

  /// Returns a buffer for each of the program's outputs.
  virtual std::vector<BufferPtr> run(const PlanRun& run) = 0;
  /// The same for a plan with no updates. It may write into the `results` of its last run.
  virtual void run_again(const PlanRun& inputs, std::vector<BufferPtr>& results) {
    results = run(inputs);
  }

 protected:
  static constexpr int none = -1;

  /// Where an output's buffer comes from.
  struct Output {
    int storage = 0;
    std::size_t bytes = 0;
    int same_as_input = none;
    int same_as_output = none;
    int update_state = none;  ///< Its place in `overwritable`.
    int old_value = none;     ///< The input that it may then replace.

    bool is_written() const { return same_as_input == none && same_as_output == none; }
  };

  Plan(Program program, const std::function<Kernel(const Instruction&)>& make_kernel);

  /// The buffer that an output shares with an input or one of the `earlier` outputs, or null.
  static BufferPtr reused_by(const Output& output, const PlanRun& run,
                             std::span<const BufferPtr> earlier);

  /// Adds the arena's storages to `addresses_`, which has the others, and readies operands_of.
  void bind(std::byte* arena);
  Operands operands_of(std::size_t instruction, Communicator* communicator = nullptr) const {
    void* const* first = operands_.data() + first_operands_[instruction];
    return {first, first + program_.instructions[instruction].inputs.size(),
            arena_ + layout_.scratch[instruction], communicator};
  }

  Program program_;
  std::vector<Kernel> kernels_;
  std::size_t first_update_ = 0;  ///< The updates are the last instructions.
  ArenaLayout layout_;
  std::vector<Output> outputs_;
  std::vector<Moment> moments_;
  std::vector<TaskLog> task_logs_;
  std::vector<void*> addresses_;  ///< Of each storage, in the run in progress.

 private:
  void plan_outputs();

  std::vector<int> operand_storages_;  ///< Each instruction's inputs and then its outputs.
  std::vector<std::size_t> first_operands_;
  std::vector<void*> operands_;
  std::byte* arena_ = nullptr;
};

}  // namespace candor::detail
