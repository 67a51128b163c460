#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nccl.h>

#include <cstdint>
#include <memory>
#include <type_traits>

// NVIDIA's statuses as errors, and its handles as values.

namespace candor::detail::cuda {

/// Each fails with "device-failure", or "out-of-memory", unless `call` has succeeded.
void check(cudaError_t status, const char* call);
void check(cudnnStatus_t status, const char* call);
void check(cublasStatus_t status, const char* call);
void check(ncclResult_t status, const char* call);

/// For the libraries' sizes. Fails if it does not fit.
int narrow(std::int64_t size);

template <auto destroy>
struct Destroy {
  /// It can fail only if the GPU is lost or the process is ending, and then nothing is left to
  /// free.
  void operator()(auto* handle) const { static_cast<void>(destroy(handle)); }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

/// Calls a function whose first argument receives a new handle.
template <class Owner, class Create, class... Arguments>
Owner create(Create function, const char* call, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle, arguments...), call);
  return Owner(handle);
}

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using PinnedMemory = Owned<void*, cudaFreeHost>;

cudaDeviceProp properties_of(int device_index);

/// The one that all threads share on a GPU. It keeps what is freed, until it is trimmed.
cudaMemPool_t pool_of(int device_index);
/// What that holds and nothing uses.
std::size_t idle_bytes_on(int device_index);

/// One that does not wait for the host program's default stream.
Stream make_stream();
Event make_event();
/// Host memory that every GPU can address.
PinnedMemory allocate_pinned(std::size_t bytes);

void record(const Event& event, cudaStream_t stream);
/// Holds back what is put on `stream` from now on, until the event as last recorded has happened.
void wait_for(const Event& event, cudaStream_t stream);

/// Makes a GPU the thread's until the end of the block, and then gives the host program its own
/// back. If the GPU is lost, the next checked call says so.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device_index);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  CUcontext outer_ = nullptr;
};

}  // namespace candor::detail::cuda
