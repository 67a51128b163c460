#include "backend/cuda/launcher.h"

#include <atomic>
#include <list>
#include <mutex>

namespace candor::detail::cuda {

/// They pass from thread to thread, and are never destroyed: that would wait for the whole GPU,
/// which spoils any other thread's capture, and at exit the libraries may be gone already.
struct Launcher::Libraries {
  explicit Libraries(int own_gpu) : device_index(own_gpu) {}

  int device_index;
  std::atomic<bool> is_borrowed = true;
  cudnnHandle_t cudnn = nullptr;
  cublasLtHandle_t cublas = nullptr;
};

Launcher::Libraries& Launcher::borrow_libraries(int device_index) {
  static std::mutex mutex;
  static auto* const all = new std::list<Libraries>;
  const std::scoped_lock lock(mutex);
  for (Libraries& libraries : *all) {
    if (libraries.device_index == device_index && !libraries.is_borrowed.exchange(true)) {
      return libraries;
    }
  }
  return all->emplace_back(device_index);
}

Launcher::Launcher(int device_index, cudaStream_t stream)
    : Launcher(device_index, stream, properties_of(device_index)) {}

Launcher::Launcher(int device_index, cudaStream_t stream, const cudaDeviceProp& properties)
    : own_(stream),
      target_(stream),
      multiprocessors_(properties.multiProcessorCount),
      memory_bytes_(static_cast<std::int64_t>(properties.totalGlobalMem)),
      has_only_float32_(properties.major < 8),
      libraries_(borrow_libraries(device_index)) {}

Launcher::~Launcher() { libraries_.is_borrowed = false; }

cudnnHandle_t Launcher::cudnn() {
  if (libraries_.cudnn == nullptr) check(cudnnCreate(&libraries_.cudnn), "cudnnCreate");
  aim_at(target_);
  return libraries_.cudnn;
}

cublasLtHandle_t Launcher::cublas() {
  if (libraries_.cublas == nullptr) check(cublasLtCreate(&libraries_.cublas), "cublasLtCreate");
  return libraries_.cublas;
}

void Launcher::aim_at(cudaStream_t stream) {
  target_ = stream;
  if (libraries_.cudnn != nullptr) {
    check(cudnnSetStream(libraries_.cudnn, stream), "cudnnSetStream");
  }
}

void Launcher::fill(void* start, int byte, std::size_t bytes) const {
  if (bytes > 0) check(cudaMemsetAsync(start, byte, bytes, target_), "cudaMemsetAsync");
}

Graph Launcher::capture(const std::function<void()>& work) {
  using Recording = Owned<cudaGraph_t, cudaGraphDestroy>;
  cudaGraph_t recorded = nullptr;
  try {
    aim_at(for_capture_.get());
    // Relaxed, so that other threads and the libraries may allocate meanwhile.
    check(cudaStreamBeginCapture(target_, cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
    work();
  } catch (...) {
    cudaStreamEndCapture(target_, &recorded);  // The first failure is the one to report.
    const Recording discarded(recorded);
    aim_at(own_);
    throw;
  }
  const cudaError_t status = cudaStreamEndCapture(target_, &recorded);
  const Recording recording(recorded);
  aim_at(own_);
  check(status, "cudaStreamEndCapture");
  return create<Graph>(cudaGraphInstantiateWithFlags, "cudaGraphInstantiateWithFlags", recorded, 0);
}

void Launcher::replay(const Graph& graph) const {
  check(cudaGraphLaunch(graph.get(), own_), "cudaGraphLaunch");
}

}  // namespace candor::detail::cuda
