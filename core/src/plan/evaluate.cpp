#include "plan/evaluate.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>

#include "candor/device.h"
#include "diagnostics/report.h"
#include "plan/plan_cache.h"

namespace candor::detail {
namespace {

/// Plans run one at a time on a thread, so they all share one arena, as large as the largest needs.
struct Executor {
  PlanCache plans;
  std::optional<Buffer> arena;

  std::byte* arena_of(std::size_t bytes) {
    // Never the small, unaligned kind of Buffer.
    if (!arena || arena->size() < bytes) arena.emplace(std::max(bytes, Buffer::alignment));
    return arena->data();
  }
};

Executor& executor() {
  thread_local Executor instance;
  return instance;
}

std::atomic<bool>& optimize_switch() {
  static std::atomic<bool> on = [] {
    const char* setting = std::getenv("CANDOR_OPTIMIZE");
    return setting == nullptr || std::string_view(setting) != "0";
  }();
  return on;
}

std::size_t inputs_to_compute(const Node& node) {
  if (node.value != nullptr) return 0;
  return node.op() == Op::view ? 1 : node.inputs.size();
}

}  // namespace

bool optimizing() { return optimize_switch().load(std::memory_order_relaxed); }
void set_optimizing(bool on) { optimize_switch() = on; }

const PlanCache& plans_of_this_thread() { return executor().plans; }

std::vector<BufferPtr> evaluate(std::span<const NodePtr> roots,
                                std::span<const char> overwritable) {
  std::unique_lock lock(graph_mutex());
  const Walk walk(roots, inputs_to_compute);
  lock.unlock();

  std::vector<const BufferPtr*> inputs;  // A node's value, once set, never changes.
  inputs.reserve(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    if (is_input(walk, i)) inputs.push_back(&walk[i]->value);
  }
  try {
    Plan& plan = executor().plans.find(walk, num_threads(), optimizing());
    return plan.run(inputs, overwritable, executor().arena_of(plan.arena_bytes()));
  } catch (LocatedFault& fault) {
    const Node& node = *walk[fault.source];
    const SiteScope site({.where = node.where, .op = node.op_name, .layer = &node.layer});
    fail(std::move(fault.diagnostic));
  }
}

}  // namespace candor::detail
