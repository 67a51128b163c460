#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace candor::detail {

/// Uninitialized memory, aligned for SIMD unless it is so small that it lives in the object.
class Buffer {
 public:
  static constexpr std::size_t alignment = 64;

  explicit Buffer(std::size_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  alignas(8) std::array<std::byte, 16> small_{};
  std::size_t size_;
  void* allocation_ = nullptr;
  std::byte* data_ = small_.data();
};

using BufferPtr = std::shared_ptr<Buffer>;

}  // namespace candor::detail
