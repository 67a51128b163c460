#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/node.h"

namespace candor::detail {

/// What a tensor depended on before its history was dropped. It lets grad() tell a gradient that
/// has been cut short from a tensor that is simply a constant.
struct Lineage {
  std::shared_ptr<const PooledVector<std::uint64_t>> variables;  ///< Sorted; shared within a step.
  PooledVector<std::uint64_t> bits;                              ///< One for each of `variables`.

  /// The serials of the nodes behind it, unless there were too many: a running total would
  /// otherwise remember every step.
  std::optional<PooledVector<std::uint64_t>> ancestors;

  bool contains(std::uint64_t variable) const;
};

/// Whether `dropped` depended on `source`. If its ancestors were too many to keep, whether it may
/// have.
bool depended_on(const Node& dropped, const Node& source);

/// Turns computed nodes into leaves that remember their lineage. Needs graph_mutex(). Returns what
/// they owned, to be freed without the lock: it may run the user's destructors.
PooledVector<std::shared_ptr<const void>> drop_history(std::span<const NodePtr> nodes);

}  // namespace candor::detail
