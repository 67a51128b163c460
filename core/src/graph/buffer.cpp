#include "graph/buffer.h"

#include <sys/mman.h>

#include <cstdlib>

#include "cpu/free_memory.h"
#include "diagnostics/memory.h"

namespace candor::detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

/// Large tensors are streamed through, and miss the TLB far less often on huge pages.
void advise_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % huge_page, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace

Buffer::Buffer(std::size_t bytes) : size_(bytes) {
  if (bytes <= small_.size()) return;
  // The system would promise more than it has, and kill the process when it came to use it.
  const auto needed = static_cast<double>(bytes);
  const bool lacks_room =
      needed >= notable_bytes && needed > cpu::free_memory() && !is_silenced("out-of-memory");
  // Aligned by hand: glibc's aligned_alloc bypasses its per-thread cache, and fragments the heap.
  std::size_t space = bytes + alignment;
  if (!lacks_room) allocation_ = std::malloc(space);
  if (allocation_ == nullptr) fail(lack_of_memory("this", needed, cpu::free_memory()));
  void* start = allocation_;
  data_ = static_cast<std::byte*>(std::align(alignment, bytes, start, space));
  advise_huge_pages(data_, bytes);
}

Buffer::~Buffer() { std::free(allocation_); }

}  // namespace candor::detail
