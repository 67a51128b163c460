#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "graph/node.h"

namespace candor::detail {

/// The variables that a tensor depended on before its history was dropped. It lets grad() tell a
/// gradient that has been cut short from a tensor that is simply a constant.
struct Lineage {
  std::shared_ptr<const std::vector<std::uint64_t>> variables;  ///< Sorted; shared within a step.
  std::vector<std::uint64_t> bits;                              ///< One for each of `variables`.

  bool contains(std::uint64_t variable) const;
};

/// Turns computed nodes into leaves that remember their lineage. Needs graph_mutex(). Returns what
/// they owned, to be freed without the lock: it may run the user's destructors.
std::vector<std::shared_ptr<const void>> drop_history(std::span<const NodePtr> nodes);

}  // namespace candor::detail
