#pragma once

#include <algorithm>
#include <cstdint>

namespace candor::detail::cpu {

struct Task {
  int part;  ///< Whose scratch memory it may use.
  std::int64_t number;
  std::int64_t previous;  ///< The task that this part did last, or -1.
};

/// Refers to a function of a Task, and unlike std::function never allocates.
class TaskBody {
 public:
  template <class Body>
  explicit TaskBody(const Body& body)
      : body_(&body),
        call_([](const void* self, Task task) { (*static_cast<const Body*>(self))(task); }) {}

  void operator()(Task task) const { call_(body_, task); }

 private:
  const void* body_;
  void (*call_)(const void*, Task);
};

/// `count` items cut into one contiguous part for each thread worth waking. It is fixed when the
/// kernel is made, so that the order of every sum, and with it the result, is the same on each run.
class Partition {
 public:
  /// `cost` is about how many values one item touches.
  explicit Partition(std::int64_t count, std::int64_t cost = 1);

  std::int64_t count() const { return count_; }
  int parts() const { return parts_; }

  /// Calls `body(part, begin, end)` for each part. It must not throw.
  template <class Body>
  void run(Body body) const {
    if (parts_ == 1) return body(0, std::int64_t{0}, count_);
    const auto own = [&](Task task) {
      body(task.part, count_ * task.part / parts_, count_ * (task.part + 1) / parts_);
    };
    run_tasks(parts_, false, TaskBody(own));
  }

  /// Calls `body(item)` for each item.
  template <class Body>
  void for_each(Body body) const {
    run([&](int, std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) body(item);
    });
  }

  /// Calls `body(Task)` for each of `tasks`, which are not this partition's items. Each part starts
  /// on its own share, and then helps the others from their ends, as cores that are shared with
  /// other programs run at different speeds. So no result may depend on the part.
  template <class Body>
  void share_out(std::int64_t tasks, Body body) const {
    if (parts_ > 1) return run_tasks(tasks, true, TaskBody(body));
    for (std::int64_t task = 0; task < tasks; ++task) body(Task{0, task, task - 1});
  }

 private:
  void run_tasks(std::int64_t tasks, bool helps, TaskBody body) const;

  std::int64_t count_;
  int parts_;
};

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

}  // namespace candor::detail::cpu
