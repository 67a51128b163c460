#include "runtime/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>

#include "base/cores.h"
#include "base/platform.h"
#include "base/report.h"
#include "candor/device.h"
#include "graph/node.h"

namespace candor {
namespace {

/// OpenMP's threads do not come through a fork, and it would wait for them for ever.
constinit std::atomic<bool> lost_threads_to_fork = false;

void enter_forked_child() {
  detail::graph_mutex().unlock();
  lost_threads_to_fork = true;
  detail::thread_state.threads = 0;
  detail::thread_state.gpu = std::nullopt;  // Nor does a GPU's context come through.
}

}  // namespace

int available_cores() {
  static const int cores = [] {
    // OpenMP has already read the affinity mask and OMP_NUM_THREADS.
    const int allowed = omp_get_max_threads();
    const auto quota = detail::cpu::cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
    return std::min(allowed, quota.value_or(allowed));
  }();
  return cores;
}

int num_threads() {
  const int threads =
      detail::thread_state.threads > 0 ? detail::thread_state.threads : available_cores();
  // Inside one of the host's parallel regions there are no more threads to be had.
  return omp_in_parallel() != 0 || lost_threads_to_fork ? 1
                                                        : std::min(threads, omp_get_thread_limit());
}

void set_num_threads(int count, Location where) {
  const detail::OpScope scope("set_num_threads", where);
  if (count < 1 || count > 1024) {
    detail::reject_argument("the thread count", "from 1 to 1024", count);
  }
  detail::thread_state.threads = count;
}

int detail::threads_for_plan() {
  // A process that forks before it has computed anything leaves its children all the cores.
  [[maybe_unused]] static const bool is_watching = platform::on_fork(
      [] { graph_mutex().lock(); }, [] { graph_mutex().unlock(); }, enter_forked_child);
  return num_threads();
}

}  // namespace candor
