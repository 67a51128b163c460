#include "base/block_pool.h"

namespace candor::detail {
namespace {

#ifdef CANDOR_SANITIZED
constexpr std::size_t most_spare_bytes = 0;  // AddressSanitizer has to see each block go.
#else
constexpr std::size_t most_spare_bytes = 2 << 20;
#endif

}  // namespace

BlockPool::BlockPool() {
  empty();
  thread_state.block_pool = this;
}

BlockPool::~BlockPool() {
  if (thread_state.block_pool == this) thread_state.block_pool = nullptr;
  empty();
}

void* BlockPool::allocate_anew(std::size_t bytes) {
  if (bytes - 1 >= largest) return ::operator new(bytes);
  // A pool that is full, but not of this size, holds what an earlier kind of step needed.
  BlockPool* pool = thread_state.block_pool;
  if (most_spare_bytes > 0 && pool != nullptr && pool->room_ < largest) pool->empty();
  return ::operator new(bytes_of(size_class(bytes)));
}

void BlockPool::empty() {
  for (Shelf& shelf : shelves_) {
    while (shelf.first != nullptr) ::operator delete(std::exchange(shelf.first, shelf.first->next));
  }
  room_ = most_spare_bytes;
}

}  // namespace candor::detail
