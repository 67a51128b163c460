#include "backend/cpu/thread_team.h"

#include <omp.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace candor::detail::cpu {
namespace {

/// Arithmetic on denormals is many times slower. The OpenMP threads are shared with the host
/// program, so each gets its own setting back.
void flush_denormals([[maybe_unused]] bool on, [[maybe_unused]] unsigned& saved) {
#ifdef __x86_64__
  constexpr unsigned flush_to_zero = 0x8000;
  constexpr unsigned denormals_are_zero = 0x0040;
  constexpr unsigned all_traps_masked = 0x1F80;  // With rounding to nearest.
  if (on) saved = _mm_getcsr();
  _mm_setcsr(on ? all_traps_masked | flush_to_zero | denormals_are_zero : saved);
#endif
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
  unsigned* settings = more_settings_.empty() ? first_settings_.data() : more_settings_.data();
  if (threads_ == 1) return flush_denormals(on, *settings);
#pragma omp parallel
  flush_denormals(on, settings[omp_get_thread_num()]);
}

}  // namespace candor::detail::cpu
