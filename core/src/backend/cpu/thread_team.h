#pragma once

#include <array>
#include <vector>

#include "base/platform.h"

namespace candor::detail::cpu {

/// Sets OpenMP and the arithmetic up for making or running kernels. At the end of the block, the
/// caller's settings are as they were.
class ThreadTeam {
 public:
  explicit ThreadTeam(int threads);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

 private:
  void flush_denormals_on_each(bool on);

  int threads_;
  int host_threads_;
  int host_dynamic_;
  // The floating-point settings to go back to. Only a large team allocates.
  std::array<platform::FloatState, 64> first_settings_;
  std::vector<platform::FloatState> more_settings_;
};

}  // namespace candor::detail::cpu
