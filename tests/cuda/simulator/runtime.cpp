#include <cuda.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "cuda/simulator/machine.h"

using namespace candor::simulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

struct CUctx_st {
  int device_index;
};

struct CUstream_st {
  int device_index;
  std::deque<Task> tasks{};
  std::optional<std::vector<Task>> capture{};
};

struct CUevent_st {
  int device_index;
  std::shared_ptr<bool> has_happened = std::make_shared<bool>(true);
};

struct CUgraph_st {
  std::vector<Task> tasks;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUmemPoolHandle_st {
  int device_index;
};

namespace candor::simulator {
namespace {

constexpr int pinned = -1;  ///< In place of a GPU.

struct Allocation {
  std::size_t bytes;
  int device_index;
};

struct Machine {
  std::recursive_mutex mutex;
  std::condition_variable_any has_new_task;
  std::list<CUstream_st> streams;
  std::map<const std::byte*, Allocation> memory;
  std::map<int, std::size_t> used;
  std::map<int, std::size_t> idle;  ///< In a GPU's pool.
};

Machine& machine() {
  static auto* const instance = new Machine;  // Static tensors are freed late.
  return *instance;
}

constinit thread_local CUcontext entered = nullptr;

CUresult get_context(CUcontext* context) {
  *context = entered;
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  entered = context;
  return CUDA_SUCCESS;
}

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

bool advance(CUstream_st& stream) {
  if (stream.tasks.empty() || !stream.tasks.front()()) return false;
  stream.tasks.pop_front();
  return true;
}

/// Moves other streams only as far as the `preferred` one needs them.
cudaError_t work_until(const bool& done, CUstream_st* preferred = nullptr) {
  std::unique_lock lock(machine().mutex);
  while (!done) {
    if (preferred != nullptr && advance(*preferred)) continue;
    if (std::ranges::count_if(machine().streams, advance) > 0) continue;
    require(
        machine().has_new_task.wait_for(lock, std::chrono::seconds(60)) != std::cv_status::timeout,
        "the streams must not wait for each other for ever");
  }
  machine().has_new_task.notify_all();
  return cudaSuccess;
}

void push(cudaStream_t stream, Task task) {
  current_gpu();
  const std::scoped_lock lock(machine().mutex);
  require(!stream->capture, "only kernels and fills may be captured");
  stream->tasks.push_back(std::move(task));
  machine().has_new_task.notify_all();
}

std::shared_ptr<bool> mark(cudaStream_t stream) {
  auto reached = std::make_shared<bool>(false);
  push(stream, [reached] { return *reached = true; });
  return reached;
}

cudaError_t take_memory(void** start, std::size_t bytes, int device_index) {
  const std::scoped_lock lock(machine().mutex);
  if (device_index != pinned &&
      machine().used[device_index] + machine().idle[device_index] + bytes > memory_of_a_gpu) {
    return cudaErrorMemoryAllocation;
  }
  require(bytes > 0 && posix_memalign(start, 256, bytes) == 0, "an allocation must have bytes");
  std::memset(*start, 0xFF, bytes);
  machine().memory[static_cast<std::byte*>(*start)] = {bytes, device_index};
  machine().used[device_index] += bytes;
  if (device_index != pinned) counts.bytes_in_use += static_cast<std::int64_t>(bytes);
  return cudaSuccess;
}

void uncount(void* start) {
  const std::scoped_lock lock(machine().mutex);
  const auto [bytes, device_index] = machine().memory.at(static_cast<std::byte*>(start));
  machine().used[device_index] -= bytes;
  if (device_index != pinned) counts.bytes_in_use -= static_cast<std::int64_t>(bytes);
}

bool release(void* start) {
  const std::scoped_lock lock(machine().mutex);
  machine().memory.erase(static_cast<std::byte*>(start));
  std::free(start);
  return true;
}

std::optional<int> gpu_holding(const void* start, std::size_t bytes) {
  const std::scoped_lock lock(machine().mutex);
  const auto* first = static_cast<const std::byte*>(start);
  auto after = machine().memory.upper_bound(first);
  if (after == machine().memory.begin()) return std::nullopt;
  const auto& [base, allocation] = *--after;
  return first + bytes <= base + allocation.bytes ? std::optional(allocation.device_index)
                                                  : std::nullopt;
}

}  // namespace

void require(bool holds, const char* rule) {
  if (holds) return;
  std::cerr << "the simulated GPU refuses a call: " << rule << '\n';
  std::abort();
}

void require_on_a_gpu(const void* start, std::size_t bytes, std::size_t alignment) {
  require(bytes == 0 || gpu_holding(start, bytes).value_or(pinned) != pinned,
          "an array must lie in a GPU's memory");
  require(reinterpret_cast<std::uintptr_t>(start) % alignment == 0, "an array must be aligned");
}

void enqueue_task(cudaStream_t stream, Task task) {
  require(stream != nullptr && stream->device_index == current_gpu(),
          "work needs a stream of the current GPU");
  if (stream->capture) {
    stream->capture->push_back(std::move(task));
  } else {
    push(stream, std::move(task));
  }
}

void enqueue(cudaStream_t stream, const std::function<void()>& work) {
  enqueue_task(stream, [work] {
    work();
    return true;
  });
}

bool is_capturing(cudaStream_t stream) { return stream->capture.has_value(); }

int current_gpu() {
  if (entered == nullptr) cudaSetDevice(0);
  return entered->device_index;
}

float round_to_bits(float value, int bits) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::rint(std::ldexp(fraction, bits)), exponent - bits);
}

}  // namespace candor::simulator

cudaError_t cudaDriverGetVersion(int* version) {
  *version = setting("SIMULATED_DRIVER", CUDART_VERSION);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (setting("SIMULATED_DRIVER", CUDART_VERSION) < CUDART_VERSION) {
    return cudaErrorInsufficientDriver;
  }
  *count = setting("SIMULATED_GPUS", 2);
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device_index*/) {
  std::ranges::copy(std::string_view("simulated"), properties->name);
  properties->major = 9;
  properties->multiProcessorCount = 8;
  properties->totalGlobalMem = memory_of_a_gpu;
  properties->memoryPoolsSupported = has_pools ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** found, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  *found = nullptr;
  if (std::string_view(name) == "cuCtxGetCurrent") *found = reinterpret_cast<void*>(get_context);
  if (std::string_view(name) == "cuCtxSetCurrent") *found = reinterpret_cast<void*>(set_context);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device_index) {
  static std::array<CUctx_st, 4> primary{{{0}, {1}, {2}, {3}}};
  counts.gpus_entered |= 1U << device_index;
  entered = &primary.at(device_index);
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*status*/) { return "a simulated error"; }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(machine().mutex);
  *stream = &machine().streams.emplace_back(CUstream_st{current_gpu()});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  work_until(*mark(stream), stream);
  const std::scoped_lock lock(machine().mutex);
  machine().streams.remove_if([&](const CUstream_st& other) { return &other == stream; });
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  current_gpu();
  {
    const std::scoped_lock lock(machine().mutex);
    if (stream->tasks.empty() && !stream->capture) return cudaSuccess;
  }
  ++counts.waits;
  return work_until(*mark(stream), stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::scoped_lock lock(machine().mutex);
  std::ranges::for_each(machine().streams, advance);
  return stream->tasks.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st{current_gpu()};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  current_gpu();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  require(event->device_index == stream->device_index, "an event must be recorded on its own GPU");
  event->has_happened = mark(stream);
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return work_until(*event->has_happened); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  push(stream, [has_happened = event->has_happened] { return *has_happened; });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  require(!stream->capture, "captures do not nest");
  stream->capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!stream->capture) return cudaErrorIllegalState;
  *graph = new CUgraph_st{std::move(*stream->capture)};
  stream->capture.reset();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *ready = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  if (int own = current_gpu(); failing_gpu.compare_exchange_strong(own, -1)) {
    return cudaErrorLaunchFailure;
  }
  ++counts.graphs;
  for (const Task& task : graph->tasks) enqueue_task(stream, task);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  current_gpu();
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const std::scoped_lock lock(machine().mutex);
  *total = memory_of_a_gpu;
  *free = *total - machine().used[current_gpu()] - machine().idle[current_gpu()];
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  *pool = new CUmemPoolHandle_st{properties->location.id};
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*name*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr name, void* value) {
  const std::scoped_lock lock(machine().mutex);
  const std::size_t idle =
      name == cudaMemPoolAttrReservedMemCurrent ? machine().idle[pool->device_index] : 0;
  *static_cast<std::uint64_t*>(value) = machine().used[pool->device_index] + idle;
  return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t /*kept*/) {
  const std::scoped_lock lock(machine().mutex);
  machine().idle[pool->device_index] = 0;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** start, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  require(!stream->capture, "nothing may be allocated in a capture");
  const std::scoped_lock lock(machine().mutex);
  std::size_t& idle = machine().idle[pool->device_index];
  idle -= std::min(idle, bytes);
  return take_memory(start, bytes, pool->device_index);
}

cudaError_t cudaFreeAsync(void* start, cudaStream_t stream) {
  {
    const std::scoped_lock lock(machine().mutex);
    machine().idle[stream->device_index] +=
        machine().memory.at(static_cast<std::byte*>(start)).bytes;
    uncount(start);
  }
  push(stream, [start] { return release(start); });
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** start, std::size_t bytes) {
  return take_memory(start, bytes, current_gpu());
}
cudaError_t cudaHostAlloc(void** start, std::size_t bytes, unsigned /*flags*/) {
  return take_memory(start, bytes, pinned);
}

// The manual allows that these two do not wait for work that uses the memory.
cudaError_t cudaFree(void* start) {
  current_gpu();
  uncount(start);
  release(start);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* start) { return cudaFree(start); }

cudaError_t cudaMemsetAsync(void* start, int byte, std::size_t bytes, cudaStream_t stream) {
  enqueue(stream, [=] {
    require_on_a_gpu(start, bytes);
    std::memset(start, byte, bytes);
  });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyHostToDevice) counts.uploaded_bytes += static_cast<std::int64_t>(bytes);
  push(stream, [=] {
    if (kind == cudaMemcpyHostToDevice) {
      require(gpu_holding(from, bytes) == pinned,
              "an upload that must not wait needs pinned memory");
    } else {
      require_on_a_gpu(from, bytes);
    }
    if (kind != cudaMemcpyDeviceToHost) require_on_a_gpu(to, bytes);
    if (bytes > 0) std::memcpy(to, from, bytes);
    return true;
  });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
