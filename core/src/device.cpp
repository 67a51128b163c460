#include "candor/device.h"

#include <omp.h>

#include <algorithm>

#include "cpu/cores.h"
#include "cpu/onednn.h"
#include "cpu/simd/loops.h"
#include "diagnostics/report.h"

namespace candor {
namespace {

constinit thread_local int chosen_threads = 0;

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
  const int threads = chosen_threads > 0 ? chosen_threads : available_cores();
  // Inside one of the host's parallel regions there are no more threads to be had.
  return omp_in_parallel() != 0 ? 1 : std::min(threads, omp_get_thread_limit());
}

void set_num_threads(int count, Location where) {
  const detail::OpScope scope("set_num_threads", where);
  if (count < 1 || count > 1024) {
    detail::reject_argument("the thread count", "from 1 to 1024", count);
  }
  chosen_threads = count;
}

std::string describe_device() {
  return fmt::format("cpu:0 ({}, {}, {})", detail::count_of(num_threads(), "thread"),
                     detail::cpu::loops().instruction_set, detail::cpu::onednn_version());
}

}  // namespace candor
