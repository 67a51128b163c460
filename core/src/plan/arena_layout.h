#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plan/kernel.h"

namespace candor::detail {

/// Where each intermediate result and each kernel's scratch lies in one block of memory. Storages
/// that are never alive together share their bytes.
struct ArenaLayout {
  static constexpr std::size_t outside = ~std::size_t{0};

  std::vector<std::size_t> offsets;  ///< For each storage; `outside` for inputs and outputs.
  std::vector<std::size_t> scratch;  ///< For each instruction.
  std::size_t bytes = 0;
};

ArenaLayout lay_out_arena(const Program& program, std::span<const Kernel> kernels);

/// The size of that layout, if no kernel needed scratch and each could work in place.
std::size_t least_arena_bytes(const Program& program);

}  // namespace candor::detail
