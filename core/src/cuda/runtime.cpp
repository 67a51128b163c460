#include "cuda/runtime.h"

#include <limits>

#include "diagnostics/report.h"

namespace candor::detail::cuda {
namespace {

[[noreturn]] void reject_call(const char* call, const char* reason, bool lacks_memory) {
  if (lacks_memory) {
    fail({.code = "out-of-memory",
          .message = fmt::format("the GPU has too little free memory for {}", call),
          .fix = "use a smaller batch, or see with nvidia-smi what else is using the GPU"});
  }
  fail({.code = "device-failure",
        .message = fmt::format("{} failed on the GPU: {}", call, reason),
        .fix = "see whether nvidia-smi finds the GPU healthy, and whether cuDNN and NCCL match the "
               "CUDA toolkit; if so, report this as a fault in Candor"});
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the host program would take it for its own.
  reject_call(call, cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  reject_call(call, cudnnGetErrorString(status),
              status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  reject_call(call, cublasLtGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) reject_call(call, ncclGetErrorString(status), false);
}

int narrow(std::int64_t size) {
  if (size > std::numeric_limits<int>::max()) {
    reject_argument("a size in a convolution or a product on a GPU", "below 2^31",
                    static_cast<double>(size));
  }
  return static_cast<int>(size);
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

CardScope::CardScope(int card)
    : has_switched_(cudaGetDevice(&outer_) == cudaSuccess && outer_ != card &&
                    cudaSetDevice(card) == cudaSuccess) {}

CardScope::~CardScope() {
  if (has_switched_) cudaSetDevice(outer_);
}

}  // namespace candor::detail::cuda
