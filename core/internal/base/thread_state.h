#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "candor/diagnostics.h"

namespace candor::detail {

// The floors above say what these are. Only pointers to them lie here.
class BlockPool;
struct LayerState;
class Mirror;
struct Origin;
struct Replica;
struct ScopedStream;
class Step;
struct TaskLog;
class WeightBudget;
struct Workspace;

/// Whom the work now running on this thread is done for. Nodes and diagnostics copy it.
struct Site {
  Location where{};             ///< The user's line; unset while the user's own code runs.
  const char* op = nullptr;     ///< The public op that the user, or a layer, called.
  const char* entry = nullptr;  ///< The larger call around it, such as "fit".
  const std::shared_ptr<const Origin>* layer = nullptr;
  bool in_call = false;          ///< Inside a layer's call, where assignments belong to the step.
  bool written_by_user = false;  ///< The op is on the user's line, and not in a layer of ours.
  bool ignores_masks = false;    ///< Ops neither pass masks on nor warn of it, as in a gradient.
};

/// All that the library keeps for a thread. It has no destructor, so it can be used at any time in
/// the thread's life, as in a destructor of the user's that runs at exit.
struct ThreadState {
  Site site{};
  /// Where warnings go in place of the sink: see WarningCollector.
  std::vector<Diagnostic>* warnings = nullptr;
  /// Set while the thread's own step has something staged, for a public call that fails.
  void (*roll_back)() = nullptr;

  BlockPool* block_pool = nullptr;  ///< The workspace's.
  std::uint64_t nodes_freed = 0;    ///< Of those that had inputs.
  // See ~Node.
  int freeing_depth = 0;
  std::vector<std::shared_ptr<const void>>* left_to_free = nullptr;

  Workspace* workspace = nullptr;    ///< Made on first use.
  Step* step = nullptr;              ///< The innermost.
  const Replica* replica = nullptr;  ///< Null outside Strategy::run.
  Mirror* mirror = nullptr;          ///< The strategy's scope.
  ScopedStream* stream = nullptr;    ///< In place of the one of set_seed.
  std::optional<int> gpu{};          ///< Nothing for the CPU.
  int threads = 0;                   ///< From set_num_threads.
  bool serves_a_team = false;        ///< It is one of a mirrored strategy's.

  TaskLog* task_log = nullptr;  ///< While a kernel is being profiled.

  const LayerState* model = nullptr;  ///< The outermost layer whose call is running.
  WeightBudget* budget = nullptr;     ///< While a model is being loaded.
};

inline constinit thread_local ThreadState thread_state;

}  // namespace candor::detail
