#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/platform.h"
#include "base/report.h"

// A forked child has a copy of every object, but none of the threads that served them.

namespace candor::detail {

/// The process in which an object was made.
class OwningProcess {
 public:
  bool is_current() const { return generation() == generation_; }

  /// Fails in a forked child. `what` names the object.
  void require(std::string_view what, std::string_view fix) const {
    if (is_current()) return;
    fail({.code = "forked-process",
          .message = fmt::format("{} was made before fork, and works only in the parent", what),
          .fix = std::string(fix)});
  }

 private:
  /// How many forks lie behind this process. It is asked in every step, where getpid would be slow.
  static int generation() {
    static constinit std::atomic<int> forks = 0;
    [[maybe_unused]] static const bool is_watching =
        platform::on_fork(nullptr, nullptr, [] { ++forks; });
    return forks.load(std::memory_order_relaxed);
  }

  int generation_ = generation();
};

/// make_shared, for an object with threads. A forked child never destroys its copy, as that would
/// wait for them forever.
template <class T, class... Arguments>
std::shared_ptr<T> make_threaded(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...), [owner = OwningProcess()](T* object) {
            if (owner.is_current()) delete object;
          }};
}

}  // namespace candor::detail
