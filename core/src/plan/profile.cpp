#include "plan/profile.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/atomic_file.h"
#include "base/free_memory.h"
#include "base/output.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {
namespace {

using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Microseconds = std::chrono::duration<double, std::micro>;

/// A layer, or an op outside any, and one of the kernels that work for it.
using Label = std::pair<std::string, std::string>;

/// In seconds.
struct Sharing {
  double serial = 0;
  double work = 0;  ///< Of all threads, with the serial part.
  double span = 0;  ///< What that would take if each thread had a core.

  void add(const TaskLog& log, double elapsed) {
    const double alone = std::max(elapsed - log.elapsed, 0.0);
    serial += alone;
    work += alone + log.work;
    span += alone + log.span;
  }
};

struct Totals {
  Milliseconds time{};
  double operations = 0;
  std::size_t bytes = 0;  ///< The most that one call has read, written and borrowed.
  std::int64_t calls = 0;
  std::int64_t tasks = 0;  ///< The fewest that one call has been cut into.
  Sharing sharing;
};

/// All runs of one plan.
struct PlanTotals {
  Sharing sharing;
  int threads = 1;
  double runs = 0;
  std::vector<double> pauses;  ///< The seconds from the end of the thread's last plan to each run.
};

std::string owner_of(const Node& node) {
  if (node.layer != nullptr) return node.layer->path();
  return fmt::format("{} ({})", node.op_name != nullptr ? node.op_name : "step",
                     describe(node.where));
}

std::size_t bytes_used(const Instruction& instruction, const Kernel& kernel) {
  std::size_t bytes = kernel.scratch_bytes;
  for (const Value& input : instruction.inputs) bytes += input.bytes();
  for (const Value& output : instruction.outputs) bytes += output.bytes();
  return bytes;
}

class Profile {
 public:
  void add(const Walk& walk, const Plan& plan) {
    const std::scoped_lock lock(mutex_);
    const int thread = threads_.emplace(std::this_thread::get_id(), threads_.size()).first->second;
    const std::span<const Plan::Moment> moments = plan.moments();
    if (moments.empty()) return;
    PlanTotals& whole = plans_[{&plan, plan.kernels().size()}];
    if (const auto last = ends_.find(thread);
        last != ends_.end() && whole.pauses.size() < most_events) {
      whole.pauses.push_back(Seconds(moments.front() - last->second).count());
    }
    for (std::size_t i = 0; i + 1 < moments.size(); ++i) {
      const Instruction& instruction = plan.program().instructions[i];
      const Kernel& kernel = plan.kernels()[i];
      const std::string name = name_of(instruction) + (kernel.name.empty() ? "" : ": ");
      const std::string owner =
          instruction.op == Op::update ? "all weights" : owner_of(*walk[instruction.source]);
      auto& [row, totals] = *rows_.try_emplace({owner, name + kernel.name}).first;
      if (i < plan.task_logs().size()) {
        const TaskLog& log = plan.task_logs()[i];
        const double elapsed = Seconds(moments[i + 1] - moments[i]).count();
        totals.tasks = totals.tasks == 0 ? log.tasks : std::min(totals.tasks, log.tasks);
        totals.sharing.add(log, elapsed);
        whole.sharing.add(log, elapsed);
        whole.threads = std::max(whole.threads, log.threads);
      }
      totals.time += moments[i + 1] - moments[i];
      totals.operations += 2 * multiplications_of(instruction);
      totals.bytes = std::max(totals.bytes, bytes_used(instruction, kernel));
      ++totals.calls;
      if (events_.size() < most_events) {
        events_.push_back({&row, thread, moments[i], moments[i + 1]});
      }
    }
    largest_arena_ = std::max(largest_arena_, plan.arena_bytes());
    ++whole.runs;
    ends_[thread] = Plan::Moment::clock::now();
  }

  void publish() {
    const std::scoped_lock lock(mutex_);
    const char* chosen = std::getenv("CANDOR_PROFILE_TRACE");
    const std::string path =
        chosen != nullptr ? chosen : fmt::format("candor-profile-{}.json", platform::process_id());
    std::cerr << table() << prediction();
    try {
      write_atomically(path, trace());
      std::cerr << fmt::format("a Chrome trace of the first {} is in {}\n",
                               count_of(events_.size(), "call"), path);
    } catch (const Error& error) {
      std::cerr << error.what() << '\n';
    }
  }

 private:
  static constexpr std::size_t most_events = 100'000;

  struct Event {
    const Label* row;
    int thread;
    Plan::Moment begin;
    Plan::Moment end;
  };

  std::string table() const {
    std::vector<std::pair<Label, Totals>> rows(rows_.begin(), rows_.end());
    std::ranges::sort(rows, std::greater(), [](const auto& entry) { return entry.second.time; });
    Milliseconds whole{};
    std::size_t width = 5;
    for (const auto& [row, totals] : rows) {
      whole += totals.time;
      width = std::max(width, row.first.size());
    }
    std::string text = fmt::format(
        "candor: profile: {:.1f} ms in kernels; the largest plan needs {}\n"
        "{:<{}} {:>10} {:>6} {:>7} {:>8} {:>10} {:>6} {:>6}  kernel\n",
        whole.count(), describe_bytes(static_cast<double>(largest_arena_)), "layer", width, "ms",
        "share", "calls", "GFLOP/s", "memory", "tasks", "cores");
    for (const auto& [row, totals] : rows) {
      const double speed = totals.operations / totals.time.count() / 1e6;
      text += fmt::format(
          "{:<{}} {:>10.2f} {:>5.1f}% {:>7} {:>8} {:>10} {:>6} {:>6}  {}\n", printable(row.first),
          width, totals.time.count(), 100 * totals.time / whole, totals.calls,
          speed > 0 ? fmt::format("{:.1f}", speed) : "-",
          describe_bytes(static_cast<double>(totals.bytes)),
          totals.tasks > 0 ? std::to_string(totals.tasks) : "-",
          totals.sharing.span > 0 ? fmt::format("{:.1f}", totals.sharing.work / totals.sharing.span)
                                  : "-",
          row.second);
    }
    return text;
  }

  /// Of the plan that has done the most work.
  std::string prediction() const {
    const auto busiest = std::ranges::max_element(
        plans_, {}, [](const auto& plan) { return plan.second.sharing.work; });
    if (busiest == plans_.end() || busiest->second.sharing.work == 0) return "";
    auto [sharing, threads, runs, pauses] = busiest->second;
    std::ranges::sort(pauses);
    const double pause = pauses.empty() ? 0 : pauses[(pauses.size() - 1) / 2];
    const double work = sharing.work / runs + pause;
    return fmt::format(
        "the busiest plan does {:.4g} ms of work in a run, of which {:.1f}% is serial, with the "
        "{:.3g} ms before it\n"
        "predicted on {}, if memory kept up and barriers were free: {:.4g} ms\n",
        1e3 * work, 100 * (sharing.serial / runs + pause) / work, 1e3 * pause,
        count_of(threads, "core"), 1e3 * (sharing.span / runs + pause));
  }

  std::string trace() const {
    nlohmann::json events = nlohmann::json::array();
    for (const auto& [row, thread, begin, end] : events_) {
      events.push_back({{"name", row->first},
                        {"cat", row->second},
                        {"ph", "X"},
                        {"pid", platform::process_id()},
                        {"tid", thread},
                        {"ts", Microseconds(begin.time_since_epoch()).count()},
                        {"dur", Microseconds(end - begin).count()}});
    }
    return events.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  std::mutex mutex_;
  std::map<Label, Totals> rows_;
  std::map<std::pair<const Plan*, std::size_t>, PlanTotals> plans_;
  std::map<int, Plan::Moment> ends_;
  std::map<std::thread::id, int> threads_;
  std::vector<Event> events_;
  std::size_t largest_arena_ = 0;
};

Profile& profile() {
  // Never destroyed: other threads may still be computing at exit.
  static Profile* const instance = [] {
    std::atexit([] { profile().publish(); });
    return new Profile;
  }();
  return *instance;
}

}  // namespace

bool profiling() {
  static const bool on = [] {
    const char* setting = std::getenv("CANDOR_PROFILE");
    return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
  }();
  return on;
}

void add_to_profile(const Walk& walk, const Plan& plan) { profile().add(walk, plan); }

}  // namespace candor::detail
