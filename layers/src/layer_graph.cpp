#include "layer_graph.h"

#include <algorithm>
#include <unordered_set>

#include "layer_call.h"
#include "ops/calls.h"

namespace candor::detail {

namespace {

bool is_result_of_call(const Node& node) {
  return layer_result_of(node) != nullptr || node.carried<CallResult>() != nullptr;
}

}  // namespace

std::span<const NodePtr> sources_of(const Node& node) {
  if (node.variable != nullptr) return {};
  return std::span(node.inputs).subspan(is_result_of_call(node) ? 1 : 0);
}

std::span<const NodePtr> operands_of(const Node& node) {
  if (node.variable != nullptr) return {};
  return std::span(node.inputs).first(is_result_of_call(node) ? 1 : node.inputs.size());
}

Nodes nodes_between(const Tensors& inputs, const Tensors& outputs,
                    std::span<const NodePtr> (*follow)(const Node&)) {
  std::unordered_set<const Node*> seen;
  for (const Tensor& input : inputs) seen.insert(node_of(input).get());
  Nodes nodes;
  const auto discover = [&](const NodePtr& node) {
    if (seen.insert(node.get()).second) nodes.push_back(node);
  };
  std::ranges::for_each(nodes_in(outputs), discover);
  const std::scoped_lock lock(graph_mutex());
  for (std::size_t next = 0; next < nodes.size();) {
    std::ranges::for_each(follow(*nodes[next++]), discover);
  }
  std::ranges::sort(nodes, {}, &Node::serial);
  return nodes;
}

}  // namespace candor::detail
