#include "backend/cuda/queue.h"

#include <cstring>
#include <limits>

#include "base/free_memory.h"
#include "base/report.h"
#include "plan/devices.h"

namespace candor::detail::cuda {

class Queue::Pooled final : public DeviceCopy {
 public:
  Pooled(std::shared_ptr<Queue> queue, void* start)
      : DeviceCopy(queue.get(), start), queue_(std::move(queue)) {}

  ~Pooled() override {
    const DeviceGuard scope(queue_->device_index());
    cudaFreeAsync(address, queue_->stream());  // As in Destroy, a failure leaves nothing to do.
  }

  void read(std::span<std::byte> to) const override { queue_->download(address, to); }
  bool is_abandoned() const override { return queue_->is_abandoned_; }

 private:
  std::shared_ptr<Queue> queue_;
};

/// Only the GPU writes it, so the stream's order is enough for it too.
class Queue::Cell final : public DeviceCopy {
 public:
  Cell(std::shared_ptr<Queue> queue, void* start)
      : DeviceCopy(queue.get(), start), queue_(std::move(queue)) {}

  ~Cell() override {
    const std::scoped_lock lock(queue_->cells_mutex_);
    queue_->free_cells_.push_back(address);
  }

  void read(std::span<std::byte> to) const override {
    queue_->wait();
    std::memcpy(to.data(), address, to.size());
  }
  bool is_abandoned() const override { return queue_->is_abandoned_; }

 private:
  std::shared_ptr<Queue> queue_;
};

Queue::Queue(int device_index) : device_index_(device_index) {
  const DeviceGuard scope(device_index);
  check(cudaSetDevice(device_index), "cudaSetDevice");
  stream_ = make_stream();
  pool_ = pool_of(device_index);
}

Queue::~Queue() {
  const DeviceGuard scope(device_index_);
  cudaStreamSynchronize(stream());  // It may yet be writing to the pages.
  pages_.clear();
  stream_ = nullptr;
}

void Queue::wait() const {
  const DeviceGuard scope(device_index_);
  check(cudaStreamSynchronize(stream()), "a kernel");
}

void Queue::download(const void* from, std::span<std::byte> to) const {
  const DeviceGuard scope(device_index_);
  check(cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, stream()),
        "cudaMemcpyAsync");
  wait();
}

void Queue::check_allocation(cudaError_t status, std::size_t bytes) const {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    fail(lack_of_memory(fmt::format("on gpu:{}, this", device_index_), static_cast<double>(bytes),
                        free_memory_of_gpu(device_index_)));
  }
  check(status, "an allocation");
}

std::unique_ptr<DeviceCopy> Queue::allocate(std::size_t bytes) {
  void* start = nullptr;
  const auto attempt = [&] { return cudaMallocFromPoolAsync(&start, bytes, pool_, stream()); };
  if (attempt() != cudaSuccess) {
    cudaGetLastError();
    trim();
    check_allocation(attempt(), bytes);
  }
  return std::make_unique<Pooled>(shared_from_this(), start);
}

std::unique_ptr<DeviceCopy> Queue::allocate_cell() {
  constexpr std::size_t page_bytes = 64 << 10;
  std::unique_lock lock(cells_mutex_);
  if (free_cells_.empty()) {
    lock.unlock();  // A failure abandons the step, and with it some cells.
    auto* page = static_cast<std::byte*>(pages_.emplace_back(allocate_pinned(page_bytes)).get());
    lock.lock();
    for (std::size_t at = 0; at < page_bytes; at += cell_bytes) free_cells_.push_back(page + at);
  }
  void* start = free_cells_.back();
  free_cells_.pop_back();
  return std::make_unique<Cell>(shared_from_this(), start);
}

void Queue::trim() const {
  wait();
  check(cudaMemPoolTrimTo(pool_, 0), "cudaMemPoolTrimTo");
}

Queue::Block Queue::allocate_block(std::size_t bytes) {
  trim();
  void* start = nullptr;
  check_allocation(cudaMalloc(&start, bytes), bytes);
  return Block(start);
}

}  // namespace candor::detail::cuda
