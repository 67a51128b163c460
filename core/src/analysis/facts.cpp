#include "analysis/facts.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "graph/walk.h"

namespace candor::detail {
namespace {

bool is_map(const Node& node, Function function) {
  const auto* own = std::get_if<Function>(&node.attributes);
  return own != nullptr && *own == function;
}

/// Whether a node only moves, picks or averages values, and so keeps their range.
bool keeps_range(const Node& node) {
  if (const auto* reduction = std::get_if<Reduction>(&node.attributes)) {
    return reduction->kind != Reduction::Kind::sum && is_floating(node.dtype);
  }
  return node.op() == Op::view || node.op() == Op::strided_read || node.op() == Op::pool ||
         node.op() == Op::unpool;
}

const Node* past_moves(const Node* node) {
  while (!node->inputs.empty() && keeps_range(*node)) node = node->inputs.front().get();
  return node;
}

/// Dropout is where(mask, x / (1 - rate), 0).
const Node* past_dropout(const Node* node) {
  if (node->role != Role::dropout || node->inputs.size() != 3 || node->inputs[1]->inputs.empty()) {
    return node;
  }
  return node->inputs[1]->inputs.front().get();
}

/// Whether a node is a product with weights or a batch norm, with or without a bias.
bool is_learned_score(const Node* node) {
  node = past_moves(past_dropout(past_moves(node)));
  if (is_map(*node, Function::add) && !node->inputs.empty() &&
      node->inputs[1]->variable != nullptr) {
    node = past_moves(node->inputs.front().get());
  }
  const bool is_product = node->op() == Op::matmul || node->op() == Op::conv;
  return node->op() == Op::batch_norm ||
         (is_product && !node->inputs.empty() && node->inputs[1]->variable != nullptr);
}

bool is_unbounded_activation(const Node& node) {
  return node.role == Role::activation || node.role == Role::positive_activation ||
         node.op() == Op::log_softmax || is_map(node, Function::relu) ||
         is_map(node, Function::gelu) || is_map(node, Function::tanh);
}

/// The argument of the op that `node` is the last part of. Its other inputs are scalars.
const Node* argument_of(const Node* node) {
  const Node& last = *node;
  while (!node->inputs.empty() && node->op_name == last.op_name) {
    node = std::ranges::max(node->inputs, {}, [](const NodePtr& input) {
             return input->shape.rank();
           }).get();
  }
  return node;
}

}  // namespace

bool depends_on_variables(const Tensor& x) {
  const Walk walk = walk_from({&node_of(x), 1}, inputs_to_compute);
  for (int i = 0; i < walk.size(); ++i) {
    if (walk[i]->variable != nullptr) return true;
  }
  return false;
}

bool is_made_of_weights(const Tensor& x) {
  const std::scoped_lock lock(graph_mutex());
  std::vector<const Node*> waiting{node_of(x).get()};
  std::unordered_set<const Node*> seen;
  bool any_weight = false;
  while (!waiting.empty()) {
    const Node& node = *waiting.back();
    waiting.pop_back();
    any_weight = any_weight || node.variable != nullptr;
    if (node.variable != nullptr || !seen.insert(&node).second) continue;
    if (node.inputs.empty() && node.shape.rank() > 0) return false;
    for (const NodePtr& input : node.inputs) waiting.push_back(input.get());
  }
  return any_weight;
}

bool is_relu_of_scores(const Node& node) {
  return (is_map(node, Function::relu) || is_map(node, Function::relu6)) && !node.inputs.empty() &&
         is_learned_score(node.inputs.front().get());
}

Ending ending_of(const Tensor& output) {
  const std::scoped_lock lock(graph_mutex());
  const Node* last = past_moves(node_of(output).get());
  if (last->op() == Op::softmax) return {Ending::Kind::softmax, "softmax", last};
  if (is_map(*last, Function::sigmoid)) return {Ending::Kind::sigmoid, "sigmoid", last};
  if (is_learned_score(last)) return {Ending::Kind::unbounded, nullptr, last};
  if (is_unbounded_activation(*last) && is_learned_score(argument_of(last))) {
    return {Ending::Kind::unbounded, last->op_name, last};
  }
  return {};
}

}  // namespace candor::detail
