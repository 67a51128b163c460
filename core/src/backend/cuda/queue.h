#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cuda/runtime.h"
#include "graph/buffer.h"

namespace candor::detail::cuda {

/// One thread's stream on a GPU, and the memory that is used on it. No other stream touches that
/// memory, so it can be freed and used again with no wait. It lasts as long as any of its copies,
/// which any thread may read or free.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// The size of a cell: see allocate_cell.
  static constexpr std::size_t cell_bytes = 16;

  using Block = Owned<void*, cudaFree>;

  explicit Queue(int device_index);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  int device_index() const { return device_index_; }
  cudaStream_t stream() const { return stream_.get(); }

  /// Until all that is on the stream has been done.
  void wait() const;
  void download(const void* from, std::span<std::byte> to) const;

  std::unique_ptr<DeviceCopy> allocate(std::size_t bytes);
  /// In pinned host memory, for a result such as a loss, which is then read with no transfer.
  std::unique_ptr<DeviceCopy> allocate_cell();
  /// From outside the pool, as NCCL's peers cannot reach into that.
  Block allocate_block(std::size_t bytes);

  /// Called when its thread ends.
  void abandon() { is_abandoned_ = true; }

 private:
  class Pooled;
  class Cell;

  /// Hands the memory that has been freed back to the driver.
  void trim() const;
  void check_allocation(cudaError_t status, std::size_t bytes) const;

  int device_index_;
  Stream stream_;
  cudaMemPool_t pool_ = nullptr;
  std::vector<PinnedMemory> pages_;
  std::mutex cells_mutex_;
  std::vector<void*> free_cells_;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace candor::detail::cuda
