#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "candor/context.h"
#include "candor/device.h"
#include "candor/ops/collective.h"
#include "candor/per_replica.h"
#include "candor/run_arguments.h"

namespace candor {

/// Where a program's steps run. It is a cheap handle. This class itself is the default strategy:
/// one replica, on the calling thread and its current_device().
class Strategy {
 public:
  Strategy() = default;

  /// Those of all workers together.
  int num_replicas() const;
  /// A worker is a process. Only a MultiWorkerMirroredStrategy has more than one.
  int num_workers() const;
  int worker_index() const;
  /// Whether this is worker 0, which is the one to print and to write files.
  bool is_chief() const { return worker_index() == 0; }
  /// This worker's, one for each of its replicas.
  std::vector<std::string> devices() const;
  /// As in "cpu:0, cpu:1 (2 threads each, avx2, oneDNN 3.13.4)".
  std::string describe() const;

  /// Returns what `make` does. The layers, variables, optimizers and metrics that it makes are this
  /// strategy's, and fit, evaluate and predict then run on it.
  template <class Make>
  auto scope(Make&& make) const {
    const detail::InScope entered(team_.get());
    return std::forward<Make>(make)();
  }

  /// Cuts each batch among the replicas, so batch the data at the global size. Every worker passes
  /// the same data, and keeps its own rows.
  DistributedDataset distribute(const Dataset& batches, Location where = Location::current()) const;
  DistributedBatch distribute(const Batch& batch, Location where = Location::current()) const;

  /// One step: calls `step(arguments..., ctx)` for each replica, and returns a PerReplica of the
  /// results, if there are any. A PerReplica or a DistributedBatch gives each replica its own part;
  /// any other argument goes to all.
  ///
  /// The calls take turns, so they need no locks; what they record is then computed in parallel.
  /// If one throws, or they disagree, run throws and no variable, optimizer or metric has changed.
  template <class Step>
  auto run(Step step, Location where = Location::current()) const {
    return run_at(where, step);
  }
  template <class Step, class A>
  auto run(Step step, const A& a, Location where = Location::current()) const {
    return run_at(where, step, a);
  }
  template <class Step, class A, class B>
  auto run(Step step, const A& a, const B& b, Location where = Location::current()) const {
    return run_at(where, step, a, b);
  }
  template <class Step, class A, class B, class C>
  auto run(Step step, const A& a, const B& b, const C& c,
           Location where = Location::current()) const {
    return run_at(where, step, a, b, c);
  }

  /// Combines all replicas' values element by element. With an `axis` it folds that too, and its
  /// length may differ: [1, 2, 3] and [10] have the mean 4. Results are matched by name.
  Tensor reduce(Reduce op, const PerReplica<Tensor>& values, std::optional<int> axis = {},
                Location where = Location::current()) const;
  Tensors reduce(Reduce op, const PerReplica<Tensors>& values, std::optional<int> axis = {},
                 Location where = Location::current()) const;
  Results reduce(Reduce op, const PerReplica<Results>& values, std::optional<int> axis = {},
                 Location where = Location::current()) const;

  /// Joins all replicas' values along `axis`, in their order.
  Tensor gather(const PerReplica<Tensor>& values, int axis = 0,
                Location where = Location::current()) const;
  Tensors gather(const PerReplica<Tensors>& values, int axis = 0,
                 Location where = Location::current()) const;

  /// This worker's parts of a value, in order. A plain value has one.
  template <class T>
  auto local_results(const T& value) const {
    if constexpr (detail::IsPerReplica<T>) {
      return value.parts();
    } else {
      return std::vector<T>(1, value);
    }
  }

 protected:
  explicit Strategy(std::shared_ptr<detail::Team> team) : team_(std::move(team)) {}

 private:
  friend struct detail::StrategyAccess;

  template <class Step, class... Arguments>
  void run_at(Location /*where*/, Step& /*step*/, const Arguments&... /*arguments*/) const {
    static_assert(sizeof(Step) == 0,
                  "a step takes one replica's part of each argument, and then a Context, as in "
                  "[&](const Batch& shard, const Context& ctx) { ... }");
  }

  template <class Step, class... Arguments>
    requires std::is_invocable_v<Step&, detail::PartOf<Arguments>..., const Context&>
  auto run_at(Location where, Step& step, const Arguments&... arguments) const {
    using Result =
        std::decay_t<std::invoke_result_t<Step&, detail::PartOf<Arguments>..., const Context&>>;
    detail::RunArguments noted;
    (noted.note(arguments), ...);
    if constexpr (std::is_void_v<Result>) {
      launch(noted, where, [&]([[maybe_unused]] std::size_t replica) {
        step(detail::part_of(arguments, replica)..., Context());
      });
    } else {
      std::vector<std::optional<Result>> slots(local_replicas());
      launch(noted, where, [&](std::size_t replica) {
        detail::declare_result(
            slots[replica].emplace(step(detail::part_of(arguments, replica)..., Context())));
      });
      std::vector<Result> results;
      for (std::optional<Result>& slot : slots) {
        if (slot) results.push_back(std::move(*slot));
      }
      return PerReplica<Result>(std::move(results));
    }
  }

  std::size_t local_replicas() const;
  void launch(const detail::RunArguments& arguments, Location where,
              const std::function<void(std::size_t replica)>& step) const;

  std::shared_ptr<detail::Team> team_;  // Null for the default strategy.
};

/// One replica on each of some devices of this machine. Each has its own copy of every variable.
struct MirroredStrategy : Strategy {
  /// They are all CPUs or all GPUs. The calling thread's num_threads() are divided equally among
  /// cpu:0 up to the last one named.
  explicit MirroredStrategy(const std::vector<std::string>& devices = default_devices(),
                            Location where = Location::current());
};

struct MultiWorkerOptions {
  std::vector<std::string> devices{"cpu:0"};  ///< This worker's.
  /// The longest that a worker waits for another. Allow for whatever only the chief does.
  double timeout_seconds = 300;
};

/// The replicas of all the processes that mpirun has started. They run one program, and must make
/// the same calls of run, reduce, gather, fit, evaluate and predict.
struct MultiWorkerMirroredStrategy : Strategy {
  explicit MultiWorkerMirroredStrategy(const MultiWorkerOptions& options = {},
                                       Location where = Location::current());
};

/// Whether this process was started by mpirun, mpiexec or srun with MPI.
bool launched_by_mpi();

/// Inside run: waits for this worker's other replicas, calls `merge` once on their values, as if
/// outside run, and gives each of them the result. `merge` cannot assign to variables.
Tensors merge_call(const std::function<Tensors(const PerReplica<Tensors>&)>& merge,
                   const Tensors& value, const Context& ctx, Location where = Location::current());

}  // namespace candor
