#include "candor/strategy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/cores.h"
#include "base/report.h"
#include "runtime/gpu.h"
#include "runtime/step.h"
#include "strategy_access.h"
#include "team.h"

namespace candor {

using namespace detail;

namespace {

std::shared_ptr<Team> team_in_one_process(const std::vector<std::string>& devices, Location where) {
  const OpScope scope("MirroredStrategy", where);
  check_devices(devices);
  const auto count = static_cast<int>(devices.size());
  return make_threaded<Team>(place(devices, nullptr), nullptr, Mirror::Size{count, count, 0},
                             where);
}

void run_alone(const Job& job) {
  const Replica replica = replica_for(job, 0, 1);
  const MirrorScope no_mirror(nullptr);
  const ReplicaScope scope(&replica);
  Step step;
  job.step(0);
  step.end();
}

/// Whether the thread deals with other workers. A replica leaves that to its step.
bool speaks_for_worker(const Strategy& strategy) {
  return strategy.num_workers() > 1 && thread_state.replica == nullptr &&
         !Team::is_replica_thread();
}

/// Leaves out the first axis, along which the replicas' rows may differ.
std::string describe_result(const Tensor& tensor, bool with_sizes) {
  if (!tensor.defined()) return "nothing";
  std::vector<std::string> axes(tensor.rank(), "*");
  for (int axis = 1; with_sizes && axis < tensor.rank(); ++axis) {
    axes[axis] = std::to_string(tensor.shape()[axis]);
  }
  return fmt::format("{} ({})", tensor.dtype(), fmt::join(axes, ", "));
}

/// Only those of Strategy::run can be reduced by the user.
void note_for_reduce(const Tensors& results) {
  const Replica& replica = *thread_state.replica;
  if (replica.count == 1 || replica.local.index != 0 || thread_state.site.entry != nullptr) return;
  static_cast<Team*>(replica.mirror)->latest_results().note(results);
}

}  // namespace

void detail::declare_tensors(const Tensors& result) {
  if (mirrored_replica() == nullptr) return;
  note_for_reduce(result);
  std::vector<std::string> kinds;
  std::vector<std::string> makers;
  for (const Tensor& tensor : result) {
    kinds.push_back(describe_result(tensor, false));
    if (!tensor.defined()) continue;
    makers.push_back(fmt::format("{} from {}", tensor.shape(), describe_maker(*node_of(tensor))));
  }
  Step::current().claim(
      {Claim::Topic::results,
       kinds.empty() ? "returns nothing" : fmt::format("returns {}", fmt::join(kinds, " and ")),
       fmt::to_string(fmt::join(makers, ", "))});
}

void detail::declare_named(const Results& result) {
  if (mirrored_replica() == nullptr) return;
  std::vector<std::string> entries;
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : result) {
    tensors.push_back(tensor);
    entries.push_back(fmt::format("{}: {}", name, describe_result(tensor, true)));
  }
  note_for_reduce(tensors);
  std::ranges::sort(entries);
  Step::current().claim(
      {Claim::Topic::results, fmt::format("returns {{{}}}", fmt::join(entries, ", "))});
}

void detail::refuse_inside_run(std::string_view call) {
  if (thread_state.replica == nullptr) return;
  fail({.code = "inside-run",
        .message =
            fmt::format("{} is for all the replicas together, but one of them called it", call),
        .fix = "call it outside strategy.run; inside, all_reduce combines the replicas' values"});
}

InScope::InScope(Team* team) : outer_(enter_mirror(team)) {}
InScope::~InScope() { enter_mirror(outer_); }

Strategy StrategyAccess::of(const std::shared_ptr<Mirror>& mirror) {
  return Strategy(std::static_pointer_cast<Team>(mirror));
}

void StrategyAccess::run(const Strategy& strategy, const Job& job) {
  if (thread_state.replica != nullptr && strategy.team_ == nullptr) {
    job.step(0);  // Part of the outer step.
    return;
  }
  refuse_inside_run("run");
  if (Team::is_replica_thread() && strategy.team_ != nullptr) {
    fail({.code = "inside-run",
          .message = "the replicas cannot start a step while they are waiting in another",
          .fix = "call it outside strategy.run, and not from a build or a merge_call"});
  }
  Step::current().end();  // What the caller has recorded is computed once, and not by each replica.
  if (strategy.team_ != nullptr) {
    strategy.team_->run(job);
  } else {
    run_alone(job);
  }
}

void StrategyAccess::agree(const Strategy& strategy, const std::vector<Claim>& claims) {
  if (strategy.num_workers() > 1) strategy.team_->workers()->agree(claims);
}

void StrategyAccess::run_together(const Strategy& strategy, const std::function<void()>& call) {
  if (speaks_for_worker(strategy)) {
    strategy.team_->workers()->run_together(call);
  } else {
    call();
  }
}

void StrategyAccess::agree_on_return(const Strategy& strategy, std::string_view call) {
  if (!speaks_for_worker(strategy)) return;
  agree(strategy, {{Claim::Topic::action, fmt::format("returns from {}", call),
                    "at " + describe(thread_state.site.where)}});
}

std::pair<bool, bool> StrategyAccess::on_any_worker(const Strategy& strategy,
                                                    std::pair<bool, bool> own) {
  if (strategy.num_workers() == 1) return own;
  const Claim claim{Claim::Topic::action, "has run its callbacks",
                    "at " + describe(thread_state.site.where)};
  for (const Workers::Notes& notes :
       strategy.team_->workers()->agree({&claim, 1}, {own.first ? 1U : 0U, own.second ? 1U : 0U})) {
    own = {own.first || notes[0] != 0, own.second || notes[1] != 0};
  }
  return own;
}

std::string StrategyAccess::from_chief(const Strategy& strategy, std::string own) {
  if (strategy.num_workers() == 1) return own;
  Workers& workers = *strategy.team_->workers();
  const Claim claim{Claim::Topic::action, "reads a backup",
                    "at " + describe(thread_state.site.where)};
  own.resize(workers.agree({&claim, 1}, {own.size()}).front()[0]);
  workers.network().broadcast(std::as_writable_bytes(std::span(own)));
  return own;
}

int Strategy::num_replicas() const { return team_ != nullptr ? team_->size().replicas : 1; }

std::size_t Strategy::local_replicas() const {
  return team_ != nullptr ? team_->size().local_replicas : 1;
}

int Strategy::num_workers() const {
  return team_ != nullptr && team_->workers() != nullptr ? team_->workers()->network().size() : 1;
}

int Strategy::worker_index() const {
  return num_workers() > 1 ? team_->workers()->network().rank() : 0;
}

std::vector<std::string> Strategy::devices() const {
  if (team_ == nullptr) return {current_device()};
  std::vector<std::string> names;
  for (const Placement& device : team_->devices()) names.push_back(device.name);
  return names;
}

std::string Strategy::describe() const {
  if (team_ == nullptr) return describe_device();
  std::string own = describe_devices(devices(), team_->devices().front().threads);
  if (num_workers() == 1) return own;
  return fmt::format("{} replicas of {} workers; worker {} has {}", num_replicas(), num_workers(),
                     worker_index(), own);
}

void Strategy::launch(const RunArguments& arguments, Location where,
                      const std::function<void(std::size_t)>& step) const {
  const EntryScope scope("run", where);
  for (const std::size_t parts : arguments.part_counts) require_parts(parts, local_replicas());
  const std::function<void(std::size_t)> users_step = [&](std::size_t replica) {
    const UserCodeScope user_code;
    step(replica);
  };
  StrategyAccess::run(*this, {users_step, arguments.batch, false, arguments.batch_sizes_differ});
}

MirroredStrategy::MirroredStrategy(const std::vector<std::string>& devices, Location where)
    : Strategy(team_in_one_process(devices, where)) {}

bool launched_by_mpi() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

Tensors merge_call(const std::function<Tensors(const PerReplica<Tensors>&)>& merge,
                   const Tensors& value, const Context& /*ctx*/, Location where) {
  const OpScope scope("merge_call", where);
  return Team::merge(merge, value);
}

}  // namespace candor
