#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

// Stands in, on the CPU, for the calls that the CUDA back end makes to NVIDIA's libraries, as their
// headers and manuals describe them. It is strict where they are, and as lazy as they may be: no
// work is done until something waits for it, and new memory is NaN.
//
// SIMULATED_GPUS sets the number of GPUs, which is otherwise 2, and SIMULATED_DRIVER the driver's
// version.

namespace candor::simulator {

constexpr std::size_t memory_of_a_gpu = std::size_t{1} << 30;

/// What has been asked of it, for tests to read.
struct Counts {
  std::atomic<std::int64_t> waits;
  std::atomic<std::int64_t> kernels;  ///< Launched by themselves, and not as part of a graph.
  std::atomic<std::int64_t> graphs;
  std::atomic<std::int64_t> uploaded_bytes;
  std::atomic<std::int64_t> all_reduces;
  std::atomic<std::int64_t> bytes_in_use;
  std::atomic<unsigned> gpus_entered;  ///< A bit for each one that a thread has had a context on.
};
inline Counts counts;

/// The next launch of a graph on this GPU fails.
inline std::atomic<int> failing_gpu = -1;
inline std::atomic<bool> has_pools = true;
/// No sum between GPUs ends.
inline std::atomic<bool> link_is_dead = false;

/// Ends the program, for a call that the real libraries would refuse or get wrong.
void require(bool holds, const char* rule);
/// That the range is inside one live allocation on a GPU.
void require_on_a_gpu(const void* start, std::size_t bytes, std::size_t alignment = 1);

/// Returns false if it has to be tried again, when other streams have moved on.
using Task = std::function<bool()>;

void enqueue_task(cudaStream_t stream, Task task);
void enqueue(cudaStream_t stream, const std::function<void()>& work);
bool is_capturing(cudaStream_t stream);

/// As in the runtime, a thread that has none is given GPU 0.
int current_gpu();

/// Keeps the 8 significant bits of a bfloat16, or the 11 of a TF32.
float round_to_bits(float value, int bits);

}  // namespace candor::simulator
