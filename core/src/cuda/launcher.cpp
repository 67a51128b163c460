#include "cuda/launcher.h"

namespace candor::detail::cuda {

cudnnHandle_t Launcher::cudnn() {
  if (cudnn_ == nullptr) {
    cudnn_ = create<decltype(cudnn_)>(cudnnCreate, "cudnnCreate");
    aim_at(target_);
  }
  return cudnn_.get();
}

cublasLtHandle_t Launcher::cublas() {
  if (cublas_ == nullptr) cublas_ = create<decltype(cublas_)>(cublasLtCreate, "cublasLtCreate");
  return cublas_.get();
}

void Launcher::aim_at(cudaStream_t stream) {
  target_ = stream;
  if (cudnn_ != nullptr) check(cudnnSetStream(cudnn_.get(), stream), "cudnnSetStream");
}

void Launcher::fill(void* start, int byte, std::size_t bytes) const {
  if (bytes > 0) check(cudaMemsetAsync(start, byte, bytes, target_), "cudaMemsetAsync");
}

Graph Launcher::capture(const std::function<void()>& work) {
  using Recording = Owned<cudaGraph_t, cudaGraphDestroy>;
  cudaGraph_t recorded = nullptr;
  try {
    aim_at(for_capture_.get());
    // Relaxed, so that no call of another thread or of the libraries becomes an error meanwhile.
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
