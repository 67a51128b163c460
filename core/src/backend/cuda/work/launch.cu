#include <algorithm>

#include "backend/cuda/work/launch.h"

// The one source that nvcc compiles.

namespace candor::detail::cuda {
namespace {

constexpr int item_threads = 256;

/// A kernel that was launched early waits here for the one before it, and lets the next be readied.
__device__ __forceinline__ void take_turn() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// As a grid constant, the work's arrays can be indexed without a copy for each thread.
template <class Kind>
__global__ void __launch_bounds__(item_threads)
    do_items(const __grid_constant__ Kind work, std::int64_t items) {
  take_turn();
  const std::int64_t item = std::int64_t{blockIdx.x} * item_threads + threadIdx.x;
  if (item < items) work(item);
}

template <class Kind>
struct Block {
  typename Kind::Shared& shared;
  typename Kind::Own own;

  template <class Body>
  __device__ __forceinline__ void each(Body body) {
    body(static_cast<int>(threadIdx.x), own);
    __syncthreads();
  }
};

template <class Kind>
__global__ void __launch_bounds__(Kind::most_threads, Kind::resident_blocks)
    do_blocks(const __grid_constant__ Kind work) {
  __shared__ alignas(16) std::byte memory[sizeof(typename Kind::Shared)];
  take_turn();
  Block<Kind> block{reinterpret_cast<typename Kind::Shared&>(memory)};
  work(block, blockIdx.x);
}

}  // namespace

bool can_launch_early() {
  // A newer GPU may be running code that was compiled for an older one, which would not wait.
  cudaFuncAttributes kernel{};
  return cudaFuncGetAttributes(&kernel, do_items<Iota>) == cudaSuccess && kernel.ptxVersion >= 90;
}

cudaError_t launch_on(cudaStream_t stream, std::int64_t count, const Work& work, bool early) {
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const auto launch = [&](std::int64_t blocks, int threads, auto kernel, const auto&... arguments) {
    if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    const cudaLaunchConfig_t grid{
        dim3(static_cast<unsigned>(blocks)), dim3(threads), 0, stream, &overlap, early ? 1U : 0U};
    return cudaLaunchKernelEx(&grid, kernel, arguments...);
  };
  return std::visit(
      [&]<class Kind>(const Kind& kind) {
        if constexpr (BlockWork<Kind>) {
          return launch(count, kind.threads(), do_blocks<Kind>, kind);
        } else {
          return launch(divide_up(count, item_threads), item_threads, do_items<Kind>, kind, count);
        }
      },
      work);
}

}  // namespace candor::detail::cuda
