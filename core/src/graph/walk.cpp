#include "graph/walk.h"

#include <algorithm>
#include <utility>

namespace candor::detail {

Walk::Walk(std::span<const NodePtr> roots, Follow follow, Ownership ownership) {
  constexpr int unlisted = -1;
  constexpr std::size_t usual_size = 64;
  const std::uint64_t visit = next_visit();

  struct Inner {
    std::uint64_t serial;
    const NodePtr* node;
    std::span<const NodePtr> inputs;
  };
  PooledVector<Inner> inner;
  inner.reserve(usual_size);
  std::size_t node_count = 0;
  std::size_t edge_count = 0;
  const auto discover = [&](const NodePtr& node) {
    if (std::exchange(node->visit, visit) == visit) return;
    node->index = unlisted;
    ++node_count;
    if (const std::size_t count = follow(*node); count > 0) {
      inner.push_back({node->serial, &node, {node->inputs.data(), count}});
      edge_count += count;
    }
  };
  std::ranges::for_each(roots, discover);
  for (std::size_t next = 0; next < inner.size();) {
    std::ranges::for_each(inner[next++].inputs, discover);
  }
  std::ranges::sort(inner, {}, &Inner::serial);

  nodes_.reserve(node_count);
  edges_.reserve(edge_count);
  first_edge_.reserve(node_count + 1);
  first_edge_.push_back(0);
  const auto list = [&](const NodePtr& node) {
    if (node->index != unlisted) return;
    node->index = size();
    nodes_.push_back(ownership == Ownership::shared ? node : NodePtr(NodePtr(), node.get()));
    first_edge_.push_back(static_cast<int>(edges_.size()));
  };
  // Leaves are listed by first use. Their ages differ from step to step, and would reorder them.
  for (const Inner& entry : inner) {
    std::ranges::for_each(entry.inputs, list);
    for (const NodePtr& input : entry.inputs) edges_.push_back(input->index);
    list(*entry.node);
  }
  roots_.reserve(roots.size());
  for (const NodePtr& root : roots) {
    list(root);
    roots_.push_back(root->index);
  }
}

Walk walk_from(std::span<const NodePtr> roots, Walk::Follow follow) {
  const std::scoped_lock lock(graph_mutex());
  return {roots, follow};
}

std::size_t differentiable_inputs(const Node& node) {
  if (node.inputs.empty() || !is_floating(node.dtype)) return 0;
  if (node.primitive == &mark_primitive) return 1;
  return node.primitive->vjp != nullptr ? node.inputs.size() : 0;
}

std::size_t inputs_to_compute(const Node& node) {
  if (node.value != nullptr || node.failure != nullptr) return 0;
  return node.op() == Op::view ? 1 : node.inputs.size();
}

std::size_t all_inputs(const Node& node) { return node.inputs.size(); }

std::size_t inputs_unless_stopped(const Node& node) {
  return node.primitive == &stop_gradient_primitive ? 0 : node.inputs.size();
}

}  // namespace candor::detail
