#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/thread_state.h"

namespace candor::detail {

/// The small blocks of memory that a thread has freed, for its next ones. A small step is mostly
/// the making and freeing of nodes and short lists, which malloc is slow to take back in such
/// numbers. A block may be freed by any thread.
class BlockPool {
 public:
  /// Serves the calling thread until it is destroyed.
  BlockPool();
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  /// These use the thread's pool if it has one.
  static void* allocate(std::size_t bytes) {
    Shelf* shelf = shelf_for(bytes);
    if (shelf == nullptr || shelf->first == nullptr) return allocate_anew(bytes);
    thread_state.block_pool->room_ += bytes_of(size_class(bytes));
    return std::exchange(shelf->first, shelf->first->next);
  }

  static void deallocate(void* block, std::size_t bytes) {
    Shelf* shelf = shelf_for(bytes);
    if (shelf == nullptr || thread_state.block_pool->room_ < largest) {
      return ::operator delete(block);
    }
    thread_state.block_pool->room_ -= bytes_of(size_class(bytes));
    shelf->first = new (block) Spare{shelf->first};
  }

 private:
  static constexpr std::size_t grain = 32;
  static constexpr std::size_t largest = 4096;

  struct Spare {
    Spare* next;
  };
  struct Shelf {
    Spare* first = nullptr;
  };

  static std::size_t size_class(std::size_t bytes) { return (bytes - 1) / grain; }
  static std::size_t bytes_of(std::size_t size) { return (size + 1) * grain; }
  static Shelf* shelf_for(std::size_t bytes) {
    BlockPool* pool = thread_state.block_pool;
    return pool != nullptr && bytes - 1 < largest ? &pool->shelves_[size_class(bytes)] : nullptr;
  }
  static void* allocate_anew(std::size_t bytes);
  void empty();

  std::array<Shelf, largest / grain> shelves_{};
  std::size_t room_ = 0;  ///< For more spare bytes.
};

template <class T>
struct PoolAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name.

  PoolAllocator() = default;
  template <class Other>
  PoolAllocator(PoolAllocator<Other> /*other*/) {}

  T* allocate(std::size_t count) {
    static_assert(alignof(T) <= alignof(std::max_align_t));
    return static_cast<T*>(BlockPool::allocate(count * sizeof(std::array<T, 1>)));
  }
  void deallocate(T* block, std::size_t count) {
    BlockPool::deallocate(static_cast<void*>(block), count * sizeof(std::array<T, 1>));
  }
  friend bool operator==(PoolAllocator, PoolAllocator) = default;
};

/// For what every step makes and frees.
template <class T>
using PooledVector = std::vector<T, PoolAllocator<T>>;

template <class T, class... Arguments>
std::shared_ptr<T> make_pooled(Arguments&&... arguments) {
  return std::allocate_shared<T>(PoolAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace candor::detail
