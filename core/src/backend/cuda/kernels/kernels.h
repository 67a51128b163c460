#pragma once

#include <cstddef>

#include "backend/cuda/launcher.h"
#include "plan/kernel.h"

// One maker for each family of ops. A kernel's operands are addresses on the device, and it only
// launches: it never waits or allocates, so it can be captured. The launcher has to outlive it.

namespace candor::detail::cuda {

/// Throws a Fault if its op or one of its dtypes is only for the CPU.
void require_gpu_kernel(const Instruction& instruction);

/// For any instruction but an update: see UpdateLauncher.
Kernel make_kernel(const Instruction& instruction, Launcher& gpu);

Kernel make_map(const Instruction& instruction, Launcher& gpu);
Kernel make_all_finite(const Instruction& instruction, Launcher& gpu);  // and await
Kernel make_generator(const Instruction& instruction, Launcher& gpu);   // iota, random
Kernel make_copy(const Instruction& instruction, Launcher& gpu);        // unit_range, send, receive
Kernel make_strided_copy(const Instruction& instruction, Launcher& gpu);  // concat, split
Kernel make_gather(const Instruction& instruction, Launcher& gpu);
Kernel make_scatter(const Instruction& instruction, Launcher& gpu);  // scatter_add, replace_rows
Kernel make_argsort(const Instruction& instruction, Launcher& gpu);
Kernel make_first_occurrences(const Instruction& instruction, Launcher& gpu);
Kernel make_cumsum(const Instruction& instruction, Launcher& gpu);
Kernel make_reduce(const Instruction& instruction, Launcher& gpu);
Kernel make_softmax(const Instruction& instruction, Launcher& gpu);  // and cross-entropies
Kernel make_matmul(const Instruction& instruction, Launcher& gpu);
Kernel make_convolution(const Instruction& instruction, Launcher& gpu);  // and both gradients
Kernel make_pooling(const Instruction& instruction, Launcher& gpu);      // pool, unpool
Kernel make_moments(const Instruction& instruction, Launcher& gpu);
Kernel make_batch_norm(const Instruction& instruction, Launcher& gpu);
Kernel make_batch_norm_sums(const Instruction& instruction, Launcher& gpu);
Kernel make_batch_norm_grad(const Instruction& instruction, Launcher& gpu);
Kernel make_row_norm(const Instruction& instruction, Launcher& gpu);
Kernel make_row_norm_grad(const Instruction& instruction, Launcher& gpu);
Kernel make_attention(const Instruction& instruction, Launcher& gpu);  // and its gradient
Kernel make_recurrence(const Instruction& instruction, Launcher& gpu);
Kernel make_recurrence_grad(const Instruction& instruction, Launcher& gpu);

/// Adds a pass to a product for the work that was fused into it, if there is any.
Kernel with_epilogue(Kernel product, const Instruction& instruction, Launcher& gpu);

/// Gives a result the values of its base, which may already lie there.
void start_from(const void* base, void* result, std::size_t bytes, const Launcher& gpu);

/// Divides a kernel's scratch memory into parts that are aligned as the libraries like.
class ScratchParts {
 public:
  static constexpr std::size_t alignment = 256;

  /// Returns its offset.
  template <class T = std::byte>
  std::size_t add(std::size_t count) {
    const std::size_t offset = end_;
    end_ += (count * sizeof(T) + alignment - 1) / alignment * alignment;
    return offset;
  }
  std::size_t bytes() const { return end_ + alignment; }

  template <class T = std::byte>
  static T* at(const Operands& io, std::size_t offset) {
    return reinterpret_cast<T*>(
        io.scratch + (-reinterpret_cast<std::uintptr_t>(io.scratch) % alignment) + offset);
  }

 private:
  std::size_t end_ = 0;
};

}  // namespace candor::detail::cuda
