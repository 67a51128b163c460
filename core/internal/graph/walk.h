#pragma once

#include <span>
#include <vector>

#include "graph/node.h"

namespace candor::detail {

/// A snapshot of the graph behind some roots. Inputs come before their users, and two graphs that
/// were recorded by the same calls are listed in the same order.
class Walk {
 public:
  /// How many of a node's leading inputs to follow.
  using Follow = std::size_t (*)(const Node&);

  /// One that is gone before the mutex is released need not own its nodes. Nor do copies of them.
  enum class Ownership { shared, none };

  /// Needs graph_mutex().
  Walk(std::span<const NodePtr> roots, Follow follow, Ownership ownership = Ownership::shared);

  int size() const { return static_cast<int>(nodes_.size()); }
  const NodePtr& operator[](int index) const { return nodes_[index]; }

  /// The positions of the inputs that were followed.
  std::span<const int> inputs(int index) const {
    return {edges_.data() + first_edge_[index], edges_.data() + first_edge_[index + 1]};
  }
  std::span<const int> roots() const { return roots_; }
  void add_root(int index) { roots_.push_back(index); }

 private:
  Nodes nodes_;
  PooledVector<int> first_edge_;
  PooledVector<int> edges_;
  PooledVector<int> roots_;
};

/// Follows what has yet to be computed.
std::size_t inputs_to_compute(const Node& node);

std::size_t all_inputs(const Node& node);

/// Follows what a gradient can flow through.
std::size_t differentiable_inputs(const Node& node);
/// Follows all but what is behind a stop_gradient.
std::size_t inputs_unless_stopped(const Node& node);

inline constexpr Primitive stop_gradient_primitive{
    .op = Op::view, .call = [](const Node&) { return std::optional(Call{"stop_gradient"}); }};

/// Its first input, through which gradients pass as they are. It is there for its payload, and any
/// other inputs are only kept.
inline constexpr Primitive mark_primitive{Op::view};

/// Takes graph_mutex().
Walk walk_from(std::span<const NodePtr> roots, Walk::Follow follow);

}  // namespace candor::detail
