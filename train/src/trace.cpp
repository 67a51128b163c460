#include "trace.h"

#include <algorithm>
#include <unordered_set>

#include "compiled.h"
#include "layer_call.h"
#include "layer_state.h"
#include "step.h"

namespace candor::detail {

Trace trace_inference(const Model& model) {
  require_built(model);
  const Step rehearsal;
  Trace trace;
  for (const auto& [shape, dtype] : LayerAccess::state(model).first_inputs) {
    trace.inputs.push_back(Input(shape.without(0), {dtype}));
  }
  for (const Tensor& result : model(trace.inputs, Context().with_training(false))) {
    trace.outputs.push_back(tensor_of(node_of(result)->inputs.front()));  // Inside the model.
  }
  return trace;
}

std::span<const NodePtr> operands_of(const Node& node) {
  if (node.variable != nullptr) return {};
  return std::span(node.inputs).first(layer_result_of(node) != nullptr ? 1 : node.inputs.size());
}

std::vector<NodePtr> nodes_behind(const Tensors& outputs,
                                  std::span<const NodePtr> (*follow)(const Node&)) {
  std::unordered_set<const Node*> seen;
  std::vector<NodePtr> nodes;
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
