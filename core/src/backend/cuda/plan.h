#pragma once

#include <cstddef>
#include <vector>

#include "backend/cuda/device.h"
#include "backend/cuda/exchange.h"
#include "backend/cuda/kernels/updates.h"
#include "backend/cuda/kernels/verdicts.h"
#include "plan/plan.h"

namespace candor::detail::cuda {

/// A CUDA graph has its addresses built in, while a plan's inputs and outputs are new on each run.
/// So they get slots in the arena, and a run is: copy in, replay, copy out, update. An input that
/// has never moved, as a weight that is updated in place, is read where it lies.
///
/// A plan of a few kernels is not worth that, and works on its buffers where they lie.
class GpuPlan final : public Plan {
 public:
  GpuPlan(Program program, Device& device);
  ~GpuPlan() override;

  std::vector<BufferPtr> run(const PlanRun& run) override;

 private:
  static constexpr std::size_t no_slot = ~std::size_t{0};

  /// The instructions from one exchange to the next.
  struct Stretch {
    std::size_t begin;
    std::size_t end;
    Graph graph{};
  };

  struct Check {
    Judge judge;
    int source;
  };

  void assign_slots();
  void cut_stretches();

  /// Whether the graph reads an input at its own `address`, and not in its slot.
  bool reads_in_place(std::size_t input, const void* address);
  void copy_in(const PlanRun& run, std::byte* arena);
  std::vector<BufferPtr> make_results(const PlanRun& run, std::byte* arena);
  void capture(std::byte* arena);
  void launch_stretches(Communicator* communicator);
  void launch_kernels(const Stretch& stretch);
  void copy_out(std::span<const BufferPtr> results);
  void check_verdicts(std::span<const BufferPtr> results, const Deferral& defer) const;
  void launch_updates(const PlanRun& run, std::span<const BufferPtr> results);

  Device& device_;
  bool is_captured_;
  UpdateLauncher updates_;
  std::vector<Check> checks_;  ///< Their verdicts are the last outputs.
  std::vector<std::size_t> input_slots_;
  std::vector<std::size_t> output_slots_;
  std::vector<Stretch> stretches_;
  std::vector<const void*> homes_;  ///< Where each input has always been; null if it has moved.
  int captures_ = 0;
  bool has_run_ = false;
  const std::byte* captured_arena_ = nullptr;
};

}  // namespace candor::detail::cuda
