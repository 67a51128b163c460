#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace candor::detail {

/// A number that only grows, and that threads wait for.
class Counter {
 public:
  std::uint64_t value() const { return value_.load(std::memory_order_acquire); }

  void advance() {
    {
      const std::scoped_lock lock(mutex_);
      value_.fetch_add(1, std::memory_order_acq_rel);
    }
    advanced_.notify_all();
  }

  /// Replicas mostly wait for less time than it takes to sleep and be woken, so this spins first.
  void wait_for(std::uint64_t target) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point patience = Clock::now() + std::chrono::milliseconds(1);
    while (value() < target && Clock::now() < patience) std::this_thread::yield();
    sleep_until(target);
  }

  void sleep_until(std::uint64_t target) {
    if (value() >= target) return;
    std::unique_lock lock(mutex_);
    advanced_.wait(lock, [&] { return value() >= target; });
  }

 private:
  std::atomic<std::uint64_t> value_ = 0;
  std::mutex mutex_;
  std::condition_variable advanced_;
};

/// Holds each of some threads until all have arrived.
class Barrier {
 public:
  explicit Barrier(int threads) : threads_(threads) {}

  /// The last to arrive calls `for_all`, which must not throw, before any of them goes on.
  template <class ForAll>
  void arrive(ForAll for_all) {
    const std::uint64_t next = passes_.value() + 1;
    if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 < threads_) {
      passes_.wait_for(next);
      return;
    }
    arrived_.store(0, std::memory_order_relaxed);
    for_all();
    passes_.advance();
  }

  void arrive() {
    arrive([] {});
  }

 private:
  int threads_;
  std::atomic<int> arrived_ = 0;
  Counter passes_;
};

}  // namespace candor::detail
