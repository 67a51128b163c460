#include "graph/node.h"

#include <algorithm>
#include <atomic>

#include "base/report.h"

namespace candor::detail {
namespace {

constexpr Primitive leaf_primitive{Op::leaf};

constinit std::atomic<std::uint64_t> made_count = 0;

}  // namespace

Node::Node(const Primitive& kind, const Shape& result_shape, DType result_dtype)
    : primitive(&kind),
      shape(result_shape),
      dtype(result_dtype),
      written_by_user(thread_state.site.written_by_user),
      serial(made_count.fetch_add(1, std::memory_order_relaxed)),
      where(thread_state.site.where),
      op_name(thread_state.site.op) {
  if (thread_state.site.layer != nullptr) layer = *thread_state.site.layer;
}

// Past a few levels, a node leaves what it owns to the outermost destructor, so that freeing a
// graph of any depth needs little stack.
Node::~Node() {
  constexpr int most_levels = 32;
  if (inputs.empty() && payload == nullptr) return;
  Nodes owned = take_inputs();
  ThreadState& thread = thread_state;
  ++thread.nodes_freed;
  if (thread.freeing_depth == most_levels) {
    for (NodePtr& input : owned) thread.left_to_free->push_back(std::move(input));
    thread.left_to_free->push_back(std::move(payload));
    return;
  }
  std::vector<std::shared_ptr<const void>> adopted;
  if (thread.freeing_depth++ == 0) thread.left_to_free = &adopted;
  owned.clear();
  payload.reset();
  while (!adopted.empty()) {
    const std::shared_ptr<const void> orphan = std::move(adopted.back());
    adopted.pop_back();
  }
  if (--thread.freeing_depth == 0) thread.left_to_free = nullptr;
}

Nodes Node::take_inputs() {
  if (std::exchange(is_spent, false)) {
    for (const NodePtr& input : inputs) input->spent_uses.fetch_sub(1, std::memory_order_relaxed);
  }
  return std::exchange(inputs, {});
}

std::mutex& graph_mutex() {
  static std::mutex& mutex = *new std::mutex;
  return mutex;
}

std::uint64_t next_serial() { return made_count.load(std::memory_order_relaxed); }

std::uint64_t next_visit() {
  static std::uint64_t visits = 0;
  return ++visits;
}

void reject_undefined_tensor() {
  fail({.code = "undefined-tensor",
        .message = "this Tensor was never given a value, or is a group of several tensors",
        .fix = "assign to it first, or pick one of the group, as in outputs[0]"});
}

Nodes nodes_in(std::span<const Tensor> tensors) {
  Nodes nodes;
  nodes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) nodes.push_back(node_of(tensor));
  return nodes;
}

NodePtr make_node(const Primitive& primitive, const Shape& shape, DType dtype) {
  return make_pooled<Node>(primitive, shape, dtype);
}

NodePtr make_leaf(const Shape& shape, DType dtype, BufferPtr value) {
  auto node = make_node(leaf_primitive, shape, dtype);
  node->symbolic = value == nullptr;
  node->value = std::move(value);
  if (node->op_name == nullptr) node->op_name = thread_state.site.entry;  // Such as "predict".
  return node;
}

std::string describe_maker(const Node& node) {
  if (node.layer != nullptr) return describe(*node.layer);
  return fmt::format("{} ({})", node.op_name != nullptr ? node.op_name : "a Tensor",
                     describe(node.where));
}

std::string describe_op(const Node& node) {
  const char* op = node.op_name != nullptr ? node.op_name : "an op";
  if (node.layer == nullptr) return fmt::format("{} ({})", op, describe(node.where));
  if (!node.written_by_user) return fmt::format("{} in {}", op, describe(*node.layer));
  return fmt::format("{} ({}) in '{}'", op, describe(node.where), node.layer->path());
}

}  // namespace candor::detail
