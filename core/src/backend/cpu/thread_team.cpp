#include "backend/cpu/thread_team.h"

#include <omp.h>

namespace candor::detail::cpu {
namespace {

/// The OpenMP threads are shared with the host program, so each gets its own setting back.
void flush_denormals(bool on, platform::FloatState& saved) {
  if (on) saved = platform::float_state();
  platform::set_float_state(on ? platform::fast_float_state() : saved);
}

}  // namespace

ThreadTeam::ThreadTeam(int threads)
    : threads_(threads),
      host_threads_(omp_get_max_threads()),
      host_dynamic_(omp_get_dynamic()),
      more_settings_(threads > std::ssize(first_settings_) ? threads : 0) {
  omp_set_dynamic(0);
  omp_set_num_threads(threads);
  flush_denormals_on_each(true);
}

ThreadTeam::~ThreadTeam() {
  flush_denormals_on_each(false);
  omp_set_num_threads(host_threads_);
  omp_set_dynamic(host_dynamic_);
}

void ThreadTeam::flush_denormals_on_each(bool on) {
  auto* settings = more_settings_.empty() ? first_settings_.data() : more_settings_.data();
  if (threads_ > 1) {
#pragma omp parallel
    if (const int thread = omp_get_thread_num(); thread > 0) flush_denormals(on, settings[thread]);
  }
  // Outside the region, at whose end LLVM's OpenMP would undo it.
  flush_denormals(on, *settings);
}

}  // namespace candor::detail::cpu
