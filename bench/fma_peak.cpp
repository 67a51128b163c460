// The most float32 arithmetic that the cores can do: independent multiply-adds in registers.

#include <array>

#include "benchmarks.h"

namespace candor::bench {

#ifdef __x86_64__
namespace {

using Eight [[gnu::vector_size(32)]] = float;
using Sixteen [[gnu::vector_size(64)]] = float;

/// Returns the number of operations.
template <class Vector>
[[gnu::always_inline]] inline double multiply_and_add() {
  constexpr int rounds = 1'000'000;
  constexpr int chains = 12;
  std::array<Vector, chains> kept{};
  benchmark::DoNotOptimize(kept);  // So that the compiler cannot tell that the chains are alike.
  std::array<Vector, chains> sums = kept;
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int i = 0; i < chains; ++i) sums[i] = sums[i] * 0.5F + 1.0F;
  }
  kept = sums;
  benchmark::DoNotOptimize(kept);
  return 2.0 * rounds * sizeof kept / sizeof(float);
}

[[gnu::target("avx512f")]] double on_avx512() { return multiply_and_add<Sixteen>(); }
[[gnu::target("avx2,fma")]] double on_avx2() { return multiply_and_add<Eight>(); }

void time_peak(benchmark::State& state) {
  const auto run = __builtin_cpu_supports("avx512f") ? on_avx512 : on_avx2;
  double operations = 0;
  for ([[maybe_unused]] auto iteration : state) operations += run();
  state.counters["flops"] = {operations, benchmark::Counter::kIsRate};
}

}  // namespace
#endif

void register_fma_peak() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("fma")) return;
  benchmark::RegisterBenchmark("fma_peak", time_peak)->Threads(num_threads())->UseRealTime();
#endif
}

}  // namespace candor::bench
