// The replicas are one for each core, or under mpirun one for each worker.

#include <iostream>

#include "benchmarks.h"

int main(int argc, char** argv) try {
  using namespace candor;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const Strategy replicas =
      launched_by_mpi() ? Strategy(MultiWorkerMirroredStrategy()) : MirroredStrategy();
  if (!replicas.is_chief()) std::cout.setstate(std::ios::badbit);
  benchmark::AddCustomContext("candor", describe_device());
  benchmark::AddCustomContext("candor_replicas", replicas.describe());

  // First, as workers add up the BatchNorm statistics of any model in the scope after each step.
  bench::register_all_reduce(replicas);
  bench::register_train_steps(replicas);
  if (replicas.num_workers() == 1) {
    bench::register_checks();
    bench::register_calls();
    bench::register_fma_peak();
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
