#include "cpu/cores.h"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace candor::detail::cpu {
namespace {

std::optional<int> quota_of(const std::filesystem::path& group) {
  double quota = 0;  // No limit is written "max" or -1, and leaves this at 0 or below.
  double period = 0;
  if (std::ifstream version2(group / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min(std::ceil(quota / period), 1e6));
}

}  // namespace

std::optional<int> cgroup_cores(const std::filesystem::path& membership,
                                const std::filesystem::path& root) {
  std::optional<int> tightest;
  const auto consider = [&](const std::filesystem::path& group) {
    if (const auto cores = quota_of(group)) tightest = std::min(*cores, tightest.value_or(*cores));
  };
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    std::filesystem::path group = root / controllers;
    consider(group);
    for (const auto& level : std::filesystem::path(path).relative_path()) consider(group /= level);
  }
  return tightest;
}

}  // namespace candor::detail::cpu
