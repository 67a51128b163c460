#pragma once

#include <functional>

#include "backend/cuda/runtime.h"
#include "backend/cuda/work/launch.h"

namespace candor::detail::cuda {

using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// Where kernels put their work: on a stream, or into the graph that is being captured.
class Launcher {
 public:
  Launcher(int device_index, cudaStream_t stream);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  /// The stream must be idle.
  ~Launcher();

  cudaStream_t stream() const { return target_; }
  int multiprocessors() const { return multiprocessors_; }
  /// About how many threads keep it busy.
  std::int64_t resident_threads() const { return std::int64_t{1024} * multiprocessors_; }
  std::int64_t memory_bytes() const { return memory_bytes_; }
  /// TF32 and bfloat16 came with Ampere.
  bool has_only_float32() const { return has_only_float32_; }

  /// The libraries take a second or so to start, so each is started on first use.
  cudnnHandle_t cudnn();
  cublasLtHandle_t cublas();

  /// `count` is of its items or its blocks.
  void launch(std::int64_t count, const Work& work) const {
    if (count > 0) check(launch_on(target_, count, work, launches_early_), "a kernel's launch");
  }
  void fill(void* start, int byte, std::size_t bytes) const;

  /// What `work` launches is not done, but becomes a graph.
  Graph capture(const std::function<void()>& work);
  void replay(const Graph& graph) const;

 private:
  struct Libraries;

  Launcher(int device_index, cudaStream_t stream, const cudaDeviceProp& properties);

  static Libraries& borrow_libraries(int device_index);
  void aim_at(cudaStream_t stream);

  cudaStream_t own_;
  cudaStream_t target_;
  /// Not its own, on which other threads may be freeing memory or reading results.
  Stream for_capture_ = make_stream();
  int multiprocessors_;
  std::int64_t memory_bytes_;
  bool has_only_float32_;
  bool launches_early_ = can_launch_early();
  Libraries& libraries_;
};

/// Gathers the parts of a Several, and launches it whenever it is full.
template <class Many>
class Batcher {
 public:
  explicit Batcher(const Launcher& launcher) : launcher_(launcher) {}

  void add(const typename decltype(Many::parts)::value_type& part) {
    if (part.items() == 0) return;
    many_.parts[many_.numbering.add(part.items())] = part;
    if (many_.numbering.parts == many_.numbering.capacity) flush();
  }

  void flush() {
    if (many_.numbering.parts > 0) launcher_.launch(many_.numbering.items(), many_);
    many_.numbering.parts = 0;
  }

 private:
  const Launcher& launcher_;
  Many many_;
};

}  // namespace candor::detail::cuda
