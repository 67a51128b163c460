#include "backend/cuda/runtime.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <mutex>
#include <string_view>

#include "base/output.h"
#include "base/report.h"

namespace candor::detail::cuda {
namespace {

[[noreturn]] void reject_call(const char* call, const char* reason, bool lacks_memory,
                              std::string_view explanation = {}) {
  if (lacks_memory) {
    fail({.code = "out-of-memory",
          .message = fmt::format("the GPU has too little free memory for {}", call),
          .fix = "use a smaller batch, or see with nvidia-smi what else is using the GPU"});
  }
  fail({.code = "device-failure",
        .message = fmt::format("{} failed on the GPU: {}", call, reason),
        .facts =
            explanation.empty() ? std::vector<std::string>() : std::vector{printable(explanation)},
        .fix = "see whether nvidia-smi finds the GPU healthy, and whether cuDNN and NCCL match the "
               "CUDA toolkit; if so, report this as a fault in Candor"});
}

/// Linking to the driver would keep a program from starting without one. Null if it is missing.
template <class Function>
Function* driver_function(const char* name) {
  void* found = nullptr;
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &found, 12'000, cudaEnableDefault);
  return status == cudaSuccess ? reinterpret_cast<Function*>(found) : nullptr;
}

struct Contexts {
  decltype(&cuCtxGetCurrent) get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
};

cudaMemPool_t make_pool(int device_index) {
  if (properties_of(device_index).memoryPoolsSupported == 0) {
    fail({.code = "no-device",
          .message = fmt::format("gpu:{} has no memory pools, which Candor needs", device_index),
          .fix = "update the driver; a virtual GPU has them only with unified memory turned on"});
  }
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device_index};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");
  const auto set = [&](cudaMemPoolAttr name, auto value) {
    check(cudaMemPoolSetAttribute(pool, name, &value), "cudaMemPoolSetAttribute");
  };
  // Or each wait would hand the free memory back to the driver.
  set(cudaMemPoolAttrReleaseThreshold, std::numeric_limits<std::uint64_t>::max());
  // Or one replica's stream could be made to wait for another's, which may be waiting for it.
  set(cudaMemPoolReuseAllowInternalDependencies, 0);
  return pool;
}

const Contexts& contexts() {
  static const Contexts functions;
  return functions;
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the host program would take it for its own.
  reject_call(call, cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 1024> explanation{};
  cudnnGetLastErrorString(explanation.data(), explanation.size() - 1);
  reject_call(call, cudnnGetErrorString(status),
              status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, explanation.data());
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  reject_call(call, cublasLtGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) {
    reject_call(call, ncclGetErrorString(status), false, ncclGetLastError(nullptr));
  }
}

int narrow(std::int64_t size) {
  if (size > std::numeric_limits<int>::max()) {
    reject_argument("a size in a convolution, a pooling or attention on a GPU", "below 2^31",
                    static_cast<double>(size));
  }
  return static_cast<int>(size);
}

cudaDeviceProp properties_of(int device_index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device_index), "cudaGetDeviceProperties");
  return properties;
}

cudaMemPool_t pool_of(int device_index) {
  static std::mutex mutex;
  static auto& pools = *new std::map<int, cudaMemPool_t>;  // Static tensors are freed late.
  const std::scoped_lock lock(mutex);
  cudaMemPool_t& pool = pools[device_index];
  if (pool == nullptr) pool = make_pool(device_index);
  return pool;
}

std::size_t idle_bytes_on(int device_index) {
  const auto bytes = [pool = pool_of(device_index)](cudaMemPoolAttr kind) {
    std::uint64_t count = 0;
    check(cudaMemPoolGetAttribute(pool, kind, &count), "cudaMemPoolGetAttribute");
    return count;
  };
  const std::uint64_t held = bytes(cudaMemPoolAttrReservedMemCurrent);
  return held - std::min(held, bytes(cudaMemPoolAttrUsedMemCurrent));
}

Stream make_stream() {
  return create<Stream>(cudaStreamCreateWithFlags, "cudaStreamCreateWithFlags",
                        cudaStreamNonBlocking);
}

Event make_event() {
  return create<Event>(cudaEventCreateWithFlags, "cudaEventCreateWithFlags",
                       cudaEventDisableTiming);
}

PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
        "cudaHostAlloc");
  return PinnedMemory(memory);
}

void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "cudaEventRecord");
}

void wait_for(const Event& event, cudaStream_t stream) {
  check(cudaStreamWaitEvent(stream, event.get(), 0), "cudaStreamWaitEvent");
}

// By contexts, as going back with cudaSetDevice(0) would take hundreds of megabytes on a GPU that
// nobody has named.
DeviceGuard::DeviceGuard(int device_index) {
  if (contexts().get != nullptr) contexts().get(&outer_);
  cudaSetDevice(device_index);
}

DeviceGuard::~DeviceGuard() {
  if (contexts().set != nullptr) contexts().set(outer_);
}

}  // namespace candor::detail::cuda
