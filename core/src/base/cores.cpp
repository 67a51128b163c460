#include "base/cores.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <tuple>

#include "base/platform.h"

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

int topology_number(int processor, const char* name) {
  int number = 0;
  std::ifstream("/sys/devices/system/cpu/cpu" + std::to_string(processor) + "/topology/" + name) >>
      number;
  return number;
}

}  // namespace

std::vector<std::filesystem::path> cgroups_of(const std::filesystem::path& membership,
                                              const std::filesystem::path& root) {
  std::vector<std::filesystem::path> groups;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    groups.push_back(root / controllers);
    for (const auto& level : std::filesystem::path(path).relative_path()) {
      groups.push_back(groups.back() / level);
    }
  }
  return groups;
}

std::optional<int> cgroup_cores(const std::filesystem::path& membership,
                                const std::filesystem::path& root) {
  std::optional<int> tightest;
  for (const std::filesystem::path& group : cgroups_of(membership, root)) {
    if (const auto cores = quota_of(group)) tightest = std::min(*cores, tightest.value_or(*cores));
  }
  return tightest;
}

std::vector<int> allowed_processors() {
  std::vector<std::tuple<int, int, int>> places;
  for (const int i : platform::affinity()) {
    places.emplace_back(topology_number(i, "physical_package_id"), topology_number(i, "core_id"),
                        i);
  }
  std::ranges::sort(places);
  std::vector<int> processors;
  processors.reserve(places.size());
  for (const auto& [socket, core, processor] : places) processors.push_back(processor);
  return processors;
}

void pin_to(std::span<const int> processors) {
  omp_get_num_procs();  // LLVM's OpenMP resets a thread's mask when it first meets it.
  platform::set_affinity(processors);
}

}  // namespace candor::detail::cpu
