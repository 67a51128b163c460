#include "backend/cuda/device.h"

#include <limits>

#include "plan/devices.h"

namespace candor::detail::cuda {

Device::~Device() {
  cudaSetDevice(queue_->device_index());    // For good, as the thread is ending.
  cudaStreamSynchronize(queue_->stream());  // What is on it may use any of the members.
  queue_->abandon();
}

std::byte* Device::arena_of(std::size_t bytes) {
  if (bytes > arena_bytes_) {
    queue_->wait();
    arena_ = nullptr;
    arena_bytes_ = 0;
    arena_ = queue_->allocate_block(bytes);
    arena_bytes_ = bytes;
  }
  return static_cast<std::byte*>(arena_.get());
}

void* Device::address_of(Buffer& buffer) {
  if (buffer.size() == 0) return nullptr;
  if (void* address = buffer.address_for(queue_.get())) return address;
  const std::span<const std::byte> bytes(buffer.data(), buffer.size());
  std::unique_ptr<DeviceCopy> copy = queue_->allocate(bytes.size());
  void* address = copy->address;
  if (!gather_rows(buffer, address)) upload(bytes, address);
  buffer.add_copy(std::move(copy));
  return address;
}

/// Keeps a small data set on the device, and sends only the numbers of each batch's rows.
bool Device::gather_rows(const Buffer& batch, void* to) {
  constexpr std::int64_t least_row_bytes = 64;
  constexpr double most_of_free_memory = 0.125;
  const Buffer::Rows* rows = batch.rows();
  const BufferPtr table = rows != nullptr ? rows->table.lock() : nullptr;
  if (table == nullptr) return false;
  const auto width = static_cast<std::int64_t>(batch.size() / rows->indices.size());
  const std::int64_t count = static_cast<std::int64_t>(table->size()) / width;
  if (width < least_row_bytes || count > std::numeric_limits<std::int32_t>::max()) return false;
  if (table->address_for(queue_.get()) == nullptr &&
      static_cast<double>(table->size()) >
          most_of_free_memory * free_memory_of_gpu(queue_->device_index())) {
    return false;
  }
  const std::vector<std::int32_t> picks(rows->indices.begin(), rows->indices.end());
  const std::unique_ptr<DeviceCopy> indices = queue_->allocate(picks.size() * sizeof(std::int32_t));
  upload(std::as_bytes(std::span(picks)), indices->address);
  launcher_.launch(static_cast<std::int64_t>(batch.size()),
                   Gather<std::uint8_t>{count, std::ssize(picks), width,
                                        static_cast<const std::uint8_t*>(address_of(*table)),
                                        static_cast<const std::int32_t*>(indices->address),
                                        static_cast<std::uint8_t*>(to)});
  return true;
}

BufferPtr Device::make_buffer(std::size_t bytes) const {
  if (bytes == 0) return std::make_shared<Buffer>(0);
  return std::make_shared<Buffer>(
      bytes, bytes <= Queue::cell_bytes ? queue_->allocate_cell() : queue_->allocate(bytes));
}

}  // namespace candor::detail::cuda
