#include "runtime/evaluate.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <map>
#include <new>
#include <optional>

#include "candor/device.h"
#include "plan/plan_cache.h"
#include "plan/profile.h"
#include "runtime/gpu.h"
#include "runtime/journal.h"
#include "runtime/memory_use.h"
#include "runtime/replica.h"
#include "runtime/threads.h"
#include "runtime/workspace.h"

namespace candor::detail {
namespace {

/// Those of the device that the thread computes on.
PlanCache& own_plans() {
  const std::optional<int> device_index = current_gpu();
  if (!device_index) return workspace().cpu_plans;
  std::map<int, PlanCache>& gpus = workspace().gpu_plans;
  const auto found = gpus.find(*device_index);
  if (found != gpus.end()) return found->second;
  return gpus.try_emplace(*device_index, open_gpu(*device_index)).first->second;
}

std::atomic<bool>& optimize_switch() {
  static std::atomic<bool> on = [] {
    const char* setting = std::getenv("CANDOR_OPTIMIZE");
    return setting == nullptr || std::string_view(setting) != "0";
  }();
  return on;
}

bool is_pending_send(const Walk& walk, int index) {
  return walk[index]->op() == Op::send && !is_input(walk, index);
}

const Node* first_collective(const Walk& walk) {
  for (int i = 0; i < walk.size(); ++i) {
    if (is_pending_send(walk, i)) return walk[i].get();
  }
  return nullptr;
}

const Purpose& purpose_of(const Node& send) { return *send.carried<Purpose>(); }

void claim_collectives(const Walk& walk, std::vector<Claim>& claims) {
  for (int i = 0; i < walk.size(); ++i) {
    if (!is_pending_send(walk, i)) continue;
    const Node& first = *walk[walk.inputs(i).front()];
    std::int64_t elements = 0;
    for (const int part : walk.inputs(i)) elements += walk[part]->shape.elements();
    const Purpose& purpose = purpose_of(*walk[i]);
    claims.push_back({Claim::Topic::collectives,
                      fmt::format("joins {}, with {} {}", purpose.text, first.dtype,
                                  walk.inputs(i).size() == 1 ? first.shape : Shape{elements}),
                      "at ", purpose.identity, walk[i]->where});
  }
}

/// `in_data` is false for a plan that cannot be made, which another device might run.
[[noreturn]] void reject_fault(const Walk& walk, LocatedFault& fault, bool in_data) {
  Node& node = *walk[fault.source];
  const SiteScope site(site_of(node));
  if (node.primitive->explain != nullptr) node.primitive->explain(node, fault.diagnostic);
  const auto error = std::make_shared<const Error>(located(std::move(fault.diagnostic)));
  if (in_data) {
    const std::scoped_lock lock(graph_mutex());
    node.failure = error;
  }
  throw NewFault(*error);
}

[[noreturn]] void reject_too_large(const Walk& walk, Diagnostic diagnostic) {
  blame_largest(walk, 1, diagnostic);
  throw NewFault(Error(located(std::move(diagnostic))));
}

std::vector<BufferPtr> run_walk(const Walk& walk, PlanRun run, Journal* journal,
                                std::vector<Claim> claims) {
  PooledVector<const BufferPtr*> inputs;  // The walk holds them, so none is released.
  inputs.reserve(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    if (!is_input(walk, i)) continue;
    if (walk[i]->value == nullptr) throw_if_failed(walk);
    inputs.push_back(&walk[i]->value);
  }
  run.inputs = inputs;
  if (journal != nullptr) run.defer = std::bind_front(&Journal::expect, journal);
  Plan* plan = nullptr;
  try {
    const Slice slice = run.communicator != nullptr ? updated_slice() : Slice();
    plan = &own_plans().find(walk, {threads_for_plan(), optimizing(), product_precision(), slice});
    if (run.communicator != nullptr) {
      claim_collectives(walk, claims);
      run.communicator->agree(std::move(claims), plan->program().buckets);
    }
    std::vector<BufferPtr> values = plan->run(run);
    if (profiling()) add_to_profile(walk, *plan);
    return values;
  } catch (LocatedFault& fault) {
    reject_fault(walk, fault, plan != nullptr);
  } catch (const std::bad_alloc&) {
    reject_too_large(walk,
                     {.code = "out-of-memory", .message = "there is no memory left for this"});
  } catch (const Error& error) {
    if (error.code() != "out-of-memory") throw;
    reject_too_large(walk, error.diagnostics().front());
  }
}

}  // namespace

bool optimizing() { return optimize_switch().load(std::memory_order_relaxed); }
void set_optimizing(bool on) { optimize_switch() = on; }

const PlanCache& plans_of_this_thread() { return own_plans(); }

Slice updated_slice() { return current_gpu() ? Slice() : thread_state.replica->local; }

double arena_growth(std::span<const NodePtr> roots) {
  const Walk walk = walk_from(roots, inputs_to_compute);
  Program program = lower(walk);
  const Backend& backend = own_plans().backend();
  backend.fuse(program);
  return std::max(0.0, static_cast<double>(least_arena_bytes(program)) -
                           static_cast<double>(backend.arena_bytes()));
}

void throw_if_failed(const Walk& walk) {
  const std::scoped_lock lock(graph_mutex());
  for (int i = 0; i < walk.size(); ++i) {
    if (is_input(walk, i) && walk[i]->value == nullptr) throw Error(*walk[i]->failure);
  }
}

std::vector<BufferPtr> evaluate(std::span<const NodePtr> roots) {
  return evaluate(walk_from(roots, inputs_to_compute));
}

std::vector<BufferPtr> evaluate(const Walk& walk, std::span<const char> overwritable,
                                Journal* journal) {
  const Node* collective = first_collective(walk);
  if (collective == nullptr) return run_walk(walk, {{}, overwritable}, journal, {});

  const std::string needed =
      fmt::format("{} ({})", purpose_of(*collective).text, describe(collective->where));
  const Replica* replica = mirrored_replica();
  if (replica == nullptr) {
    fail({.code = "outside-run",
          .message =
              fmt::format("this tensor needs {}, which only the replicas can compute", needed),
          .fix = "return it from strategy.run; a tensor from a run that failed has no value"});
  }
  std::vector<BufferPtr> values;
  replica->communicator->meet([&] {
    values = run_walk(
        walk, {{}, overwritable, replica->communicator}, journal,
        {{Claim::Topic::action, "waits for the others to read a value",
          fmt::format("at {}, which needs {}", describe(thread_state.site.where), needed)}});
  });
  return values;
}

std::vector<BufferPtr> evaluate_jointly(const Walk& walk, std::span<const char> overwritable,
                                        Communicator& communicator, std::vector<Claim> claims,
                                        Journal* journal) {
  return run_walk(walk, {{}, overwritable, &communicator}, journal, std::move(claims));
}

}  // namespace candor::detail
