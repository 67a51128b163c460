#include "backend/cpu/parallel.h"

#include <omp.h>

#include <array>
#include <atomic>
#include <chrono>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "base/platform.h"
#include "base/thread_state.h"
#include "plan/task_log.h"

namespace candor::detail::cpu {
namespace {

/// The tasks that are left of one part's share, in a cache line of their own.
class alignas(64) Share {
 public:
  void assign(std::int64_t begin, std::int64_t end) {
    left_.store({static_cast<std::int32_t>(begin), static_cast<std::int32_t>(end)},
                std::memory_order_relaxed);
  }

  /// Its owner takes from the front, and the others from the back.
  std::optional<std::int64_t> take(bool from_front) {
    Left left = left_.load(std::memory_order_relaxed);
    while (left.begin < left.end) {
      const Left rest =
          from_front ? Left{left.begin + 1, left.end} : Left{left.begin, left.end - 1};
      if (left_.compare_exchange_weak(left, rest, std::memory_order_relaxed)) {
        return from_front ? left.begin : rest.end;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Left {
    std::int32_t begin;
    std::int32_t end;
  };

  std::atomic<Left> left_;
};

void run_shares(int parts, std::int64_t tasks, bool helps, TaskBody body) {
  std::array<Share, 64> few;
  std::vector<Share> many(parts > std::ssize(few) ? parts : 0);
  const std::span<Share> shares = many.empty() ? std::span<Share>(few) : many;
  for (int part = 0; part < parts; ++part) {
    shares[part].assign(tasks * part / parts, tasks * (part + 1) / parts);
  }
#pragma omp parallel for schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    std::int64_t previous = -1;
    for (int i = 0; i < (helps ? parts : 1); ++i) {
      while (const std::optional<std::int64_t> task = shares[(part + i) % parts].take(i == 0)) {
        body({part, *task, previous});
        previous = *task;
      }
    }
  }
}

void run_logged(int parts, std::int64_t tasks, bool helps, TaskBody body, TaskLog& log) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<double> seconds(tasks);
  const auto timed = [&](Task task) {
    const double before = platform::thread_seconds();
    body(task);
    seconds[task.number] = platform::thread_seconds() - before;
  };
  // With too few cores, the threads that came first would take all tasks, and prepare for fewer.
  run_shares(parts, tasks, helps && parts <= omp_get_num_procs(), TaskBody(timed));
  std::vector<double> loads(parts);
  for (const double task : seconds) *std::ranges::min_element(loads) += task;
  const double work = std::reduce(loads.begin(), loads.end());
  if (work > log.most_work) {
    log.most_work = work;
    log.tasks = tasks;
  }
  log.work += work;
  log.span += std::ranges::max(loads);
  log.threads = std::max(log.threads, parts);
  log.elapsed += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Partition::Partition(std::int64_t count, std::int64_t cost) : count_(count) {
  // Waking any thread wakes them all, so then each may as well take a smaller part.
  constexpr std::int64_t worth_waking = 32'768;
  constexpr std::int64_t worth_a_part = 4096;
  const auto parts_of = [=](std::int64_t work) {
    return count / std::max<std::int64_t>(1, work / std::max<std::int64_t>(1, cost));
  };
  const std::int64_t worthwhile = parts_of(worth_waking / 2) > 1 ? parts_of(worth_a_part) : 1;
  parts_ = static_cast<int>(std::min<std::int64_t>(worthwhile, omp_get_max_threads()));
}

void Partition::run_tasks(std::int64_t tasks, bool helps, TaskBody body) const {
  if (thread_state.task_log != nullptr) {
    run_logged(parts_, tasks, helps, body, *thread_state.task_log);
  } else if (helps) {
    run_shares(parts_, tasks, true, body);
  } else {
#pragma omp parallel for schedule(static, 1)
    for (int part = 0; part < parts_; ++part) body({part, part, -1});
  }
}

}  // namespace candor::detail::cpu
