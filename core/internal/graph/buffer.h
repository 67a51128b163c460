#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace candor::detail {

/// A buffer's bytes in a GPU's memory.
class DeviceCopy {
 public:
  DeviceCopy(const void* queue, void* start) : owner(queue), address(start) {}
  DeviceCopy(const DeviceCopy&) = delete;
  DeviceCopy& operator=(const DeviceCopy&) = delete;
  virtual ~DeviceCopy() = default;

  /// Waits for the GPU to write them, and brings them to the host.
  virtual void read(std::span<std::byte> to) const = 0;
  /// Whether the thread that computed with it has ended.
  virtual bool is_abandoned() const = 0;

  const void* const owner;  ///< The one queue of work that may use it.
  void* const address;
};

class Buffer;
using BufferPtr = std::shared_ptr<Buffer>;

/// A tensor's bytes: on the host, on GPUs, or both. On the host they are aligned for SIMD, unless
/// they are so few that they live in the object.
class Buffer {
 public:
  static constexpr std::size_t alignment = 64;

  /// Where a batch was copied from, so that a GPU that holds the table need not be sent the batch.
  struct Rows {
    std::weak_ptr<Buffer> table;
    std::vector<std::int64_t> indices;
  };

  struct Packer {
    std::size_t bytes;
    std::function<void(const std::byte* values, std::byte* packed)> write;
  };

  /// Uninitialized, on the host.
  explicit Buffer(std::size_t bytes);
  struct Zeroed {};
  /// A large one takes no memory until it is written.
  Buffer(std::size_t bytes, Zeroed /*tag*/);
  Buffer(std::size_t bytes, std::unique_ptr<DeviceCopy> only_copy);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  /// On the host, to which they are brought if need be.
  std::byte* data() {
    if (!is_on_host()) fetch();
    return data_;
  }
  std::size_t size() const { return size_; }
  bool is_on_host() const { return is_on_host_.load(std::memory_order_acquire); }

  /// Null if `owner` has no copy.
  void* address_for(const void* owner) const;
  void add_copy(std::unique_ptr<DeviceCopy> copy);
  /// Forgets what was packed, and all copies but `owner`'s, or with null the host's, which is about
  /// to be overwritten.
  void keep_only(const void* owner);

  /// Its values as `pack` lays them out, kept until they are overwritten. The first time that a
  /// layout is asked for it is null, as most buffers are read only once.
  const std::byte* packed(std::uint64_t layout, const Packer& pack);

  /// Says that batches will be picked from it again and again. It is then never overwritten.
  void mark_as_table() { is_table_ = true; }
  bool is_table() const { return is_table_; }
  /// For a new buffer, which has been filled with these rows of `from`.
  void note_rows(const BufferPtr& from, std::span<const std::int64_t> indices);
  /// Null unless they come from a marked table.
  const Rows* rows() const { return rows_.get(); }

 private:
  struct DeviceCopies;

  void allocate(bool zeroed = false);
  void fetch();
  DeviceCopies& device_copies();

  alignas(8) std::array<std::byte, 16> small_{};
  std::size_t size_;
  void* allocation_ = nullptr;
  std::byte* data_ = small_.data();
  std::atomic<bool> is_on_host_ = true;
  std::atomic<bool> is_table_ = false;
  std::atomic<DeviceCopies*> device_copies_ = nullptr;  ///< Owned, and made on first use.
  std::unique_ptr<const Rows> rows_;
};

}  // namespace candor::detail
