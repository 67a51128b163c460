#include "base/free_memory.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "base/cores.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail::cpu {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// The number after the word `key`, or with none the file's first. "max" is no number.
std::optional<double> number_in(const std::filesystem::path& file, std::string_view key = {}) {
  std::ifstream words(file);
  for (std::string word; !key.empty() && word != key && words;) words >> word;
  double number = 0;
  return words >> number ? std::optional(number) : std::nullopt;
}

double room_in_cgroup(const std::filesystem::path& group) {
  std::error_code ignored;
  const bool version2 = exists(group / "memory.max", ignored);
  const auto limit = number_in(group / (version2 ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return unbounded;
  double used =
      number_in(group / (version2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
  for (const std::string cache : {"inactive_file", "active_file"}) {  // Which gives way.
    used -= number_in(group / "memory.stat", version2 ? cache : "total_" + cache).value_or(0);
  }
  return *limit - used;
}

}  // namespace

double free_memory(const std::filesystem::path& proc, const std::filesystem::path& cgroup_root) {
  double room = 1024 * number_in(proc / "meminfo", "MemAvailable:").value_or(unbounded);
  for (const std::filesystem::path& group : cgroups_of(proc / "self/cgroup", cgroup_root)) {
    room = std::min(room, room_in_cgroup(group));
  }
  room += 1024 * number_in(proc / "meminfo", "SwapFree:").value_or(0);
  if (const std::optional<double> limit = platform::memory_limit()) {
    room = std::min(room, *limit - 1024 * number_in(proc / "self/status", "VmSize:").value_or(0));
  }
  return std::max(room, 0.0);
}

}  // namespace candor::detail::cpu

namespace candor::detail {

std::string describe_bytes(double bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 ? 1 : 0, units.at(unit));
}

Diagnostic lack_of_memory(std::string_view what, double needed, double free) {
  return {.code = "out-of-memory",
          .message = fmt::format("{} needs {} of memory, but {} is free", what,
                                 describe_bytes(needed), describe_bytes(free)),
          .fix = "use a smaller batch, smaller images or narrower layers"};
}

}  // namespace candor::detail
