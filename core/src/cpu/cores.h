#pragma once

#include <filesystem>
#include <optional>

namespace candor::detail::cpu {

/// The tightest CPU quota, in whole cores rounded up, on the cgroups that `membership` lists or on
/// any above them. Both cgroup versions are read. The arguments are /proc/self/cgroup and
/// /sys/fs/cgroup outside tests.
std::optional<int> cgroup_cores(const std::filesystem::path& membership,
                                const std::filesystem::path& root);

}  // namespace candor::detail::cpu
