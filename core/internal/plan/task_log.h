#pragma once

#include <cstdint>

namespace candor::detail {

/// How one run of a kernel was shared among threads, for the profile. Tasks are timed by their
/// threads' own clocks, so this holds even with more threads than cores.
struct TaskLog {
  std::int64_t tasks = 1;  ///< In the parallel stretch that had the most work.
  double most_work = 0;    ///< That stretch's.
  // In seconds, over all of its parallel stretches.
  double elapsed = 0;
  double work = 0;
  double span = 0;  ///< What they would take if each thread had a core.
  int threads = 1;  ///< The most that one of them had.
};

}  // namespace candor::detail
