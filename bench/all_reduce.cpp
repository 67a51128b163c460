// Times a step that does nothing but one all_reduce of float32 values.

#include <algorithm>
#include <stdexcept>

#include "benchmarks.h"

namespace candor::bench {
namespace {

void time_all_reduce(benchmark::State& state, const Strategy& replicas) {
  const std::int64_t count = state.range(0) / 4;
  const PerReplica<Tensor> terms = replicas.run([&](const Context&) { return ones({count}); });
  const auto last_sum = [&] {
    const auto step = [](const Tensor& own, const Context& ctx) {
      return slice(all_reduce(Reduce::sum, own, ctx), {{-1}});
    };
    return replicas.run(step, terms).parts().front().item<int>();
  };
  if (last_sum() != replicas.num_replicas()) throw std::runtime_error("the sum is wrong");
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(last_sum());
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

}  // namespace

void register_all_reduce(const Strategy& replicas) {
  for (const std::int64_t bytes : {4, 1 << 16, 1 << 20, 1 << 26}) {
    keep_in_step(*benchmark::RegisterBenchmark("all_reduce", time_all_reduce, replicas)->Arg(bytes),
                 replicas, std::clamp<std::int64_t>((1 << 27) / bytes, 4, 1000));
  }
}

}  // namespace candor::bench
