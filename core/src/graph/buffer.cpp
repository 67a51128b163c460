#include "graph/buffer.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/free_memory.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {

struct Buffer::DeviceCopies {
  std::mutex mutex;
  std::vector<std::unique_ptr<DeviceCopy>> all;
  std::vector<std::pair<std::uint64_t, std::unique_ptr<Buffer>>> packed;
};

Buffer::Buffer(std::size_t bytes) : size_(bytes) { allocate(); }

Buffer::Buffer(std::size_t bytes, Zeroed /*tag*/) : size_(bytes) { allocate(true); }

Buffer::Buffer(std::size_t bytes, std::unique_ptr<DeviceCopy> only_copy)
    : size_(bytes), is_on_host_(false) {
  device_copies().all.push_back(std::move(only_copy));
}

Buffer::~Buffer() {
  std::free(allocation_);
  delete device_copies_.load();
}

void Buffer::allocate(bool zeroed) {
  if (size_ <= small_.size() || allocation_ != nullptr) return;
  // The system would promise more than it has, and kill the process when it came to use it.
  const auto needed = static_cast<double>(size_);
  const bool lacks_room =
      needed >= notable_bytes && needed > cpu::free_memory() && !is_silenced("out-of-memory");
  // Aligned by hand: glibc's aligned_alloc bypasses its per-thread cache, and fragments the heap.
  std::size_t space = size_ + alignment;
  if (!lacks_room) allocation_ = zeroed ? std::calloc(space, 1) : std::malloc(space);
  if (allocation_ == nullptr) fail(lack_of_memory("this", needed, cpu::free_memory()));
  void* start = allocation_;
  data_ = static_cast<std::byte*>(std::align(alignment, size_, start, space));
  // Large tensors are streamed through, and miss the TLB far less often on huge pages.
  platform::advise_huge_pages(data_, size_);
}

void Buffer::fetch() {
  DeviceCopies& copies = device_copies();
  const std::scoped_lock lock(copies.mutex);
  if (is_on_host()) return;  // Another thread was first.
  allocate();
  copies.all.front()->read({data_, size_});
  is_on_host_.store(true, std::memory_order_release);
}

Buffer::DeviceCopies& Buffer::device_copies() {
  DeviceCopies* copies = device_copies_.load();
  if (copies != nullptr) return *copies;
  auto fresh = std::make_unique<DeviceCopies>();
  return device_copies_.compare_exchange_strong(copies, fresh.get()) ? *fresh.release() : *copies;
}

void* Buffer::address_for(const void* owner) const {
  DeviceCopies* copies = device_copies_.load();
  if (copies == nullptr) return nullptr;
  const std::scoped_lock lock(copies->mutex);
  const auto own = std::ranges::find(copies->all, owner, &DeviceCopy::owner);
  return own != copies->all.end() ? (*own)->address : nullptr;
}

void Buffer::add_copy(std::unique_ptr<DeviceCopy> copy) {
  DeviceCopies& copies = device_copies();
  const std::scoped_lock lock(copies.mutex);
  std::erase_if(copies.all, [](const auto& old) { return old->is_abandoned(); });
  copies.all.push_back(std::move(copy));
}

void Buffer::keep_only(const void* owner) {
  rows_ = nullptr;
  DeviceCopies* copies = device_copies_.load();
  if (copies == nullptr) return;
  copies->packed.clear();
  std::erase_if(copies->all, [=](const auto& copy) { return copy->owner != owner; });
  is_on_host_ = owner == nullptr;
}

const std::byte* Buffer::packed(std::uint64_t layout, const Packer& pack) {
  const std::byte* values = data();
  DeviceCopies& copies = device_copies();
  const std::scoped_lock lock(copies.mutex);
  for (auto& [kind, made] : copies.packed) {
    if (kind != layout) continue;
    if (made != nullptr) return made->data();
    made = std::make_unique<Buffer>(pack.bytes);
    pack.write(values, made->data());
    return made->data();
  }
  copies.packed.emplace_back(layout, nullptr);
  return nullptr;
}

void Buffer::note_rows(const BufferPtr& from, std::span<const std::int64_t> indices) {
  if (!from->is_table_ && from->rows_ == nullptr) return;
  Rows rows{from, {indices.begin(), indices.end()}};
  if (!from->is_table_) {
    rows.table = from->rows_->table;
    for (std::int64_t& index : rows.indices) index = from->rows_->indices[index];
  }
  rows_ = std::make_unique<const Rows>(std::move(rows));
}

}  // namespace candor::detail
