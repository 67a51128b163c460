#pragma once

#include <any>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/block_pool.h"
#include "base/dtypes.h"
#include "base/open_sizes.h"
#include "base/site.h"
#include "candor/diagnostics.h"
#include "candor/tensor.h"
#include "graph/buffer.h"
#include "graph/primitive.h"

namespace candor::detail {

struct Lineage;
struct VariableState;

using NodePtr = std::shared_ptr<Node>;
using Nodes = PooledVector<NodePtr>;

/// Ties a node to the variable whose value it is.
struct VariableTag {
  std::uint64_t id;
  std::weak_ptr<VariableState> state;
};

/// What a node needs beyond its attributes, and that no plan depends on. Each kind has a type.
using Payload = std::shared_ptr<const std::any>;

template <class T>
Payload make_payload(T value) {
  return std::make_shared<const std::any>(std::move(value));
}

/// The payload of a node that has several results. It has no value itself: an Op::part stands for
/// each result. Plans do depend on this one.
struct Tuple {
  struct Result {
    Shape shape;
    DType dtype;
  };
  std::vector<Result> results;
};

/// Nodes that share most of their work, so that a read of one computes all that are still held.
struct Cohort {
  PooledVector<std::weak_ptr<Node>> members;
  std::vector<std::uint64_t>
      respect_to{};  ///< If they are gradients: the serials of their tensors.
};

/// What a node is the result of, where that is made of several nodes and checks want to know.
enum class Role : std::uint8_t {
  none,
  dropout,
  activation,           ///< One whose results leave [0, 1].
  positive_activation,  ///< The same, but never below 0.
};

/// One tensor, and how to compute it.
struct Node {
  Node(const Primitive& kind, const Shape& result_shape, DType result_dtype);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Op op() const { return primitive->op; }
  /// Null unless the payload is a T.
  template <class T>
  const T* carried() const {
    return payload != nullptr ? std::any_cast<T>(payload.get()) : nullptr;
  }
  /// Gives up the inputs.
  Nodes take_inputs();
  std::size_t bytes() const { return static_cast<std::size_t>(shape.elements()) * size_of(dtype); }

  // Fixed once recorded.
  const Primitive* primitive;
  Shape shape;
  DType dtype;
  bool symbolic = false;  ///< It comes from an Input, so it has no data.
  bool written_by_user;   ///< See Site.
  Role role = Role::none;
  std::uint64_t serial;  ///< Nodes run in the order in which they were recorded.
  Attributes attributes;
  std::shared_ptr<const VariableTag> variable;
  NodePtr mask;  ///< See ops/mask.h. It is no input, and has no mask itself.
  Location where;
  const char* op_name;
  std::shared_ptr<const Origin> layer;

  // Changed under graph_mutex(), when the node is computed or its step ends.
  BufferPtr value;
  Nodes inputs;
  Payload payload;
  std::shared_ptr<Cohort> cohort;
  std::shared_ptr<const Error> failure;    ///< Why it has no value, for whoever asks for one.
  std::shared_ptr<const Lineage> lineage;  ///< What the dropped history depended on.
  bool history_dropped = false;
  bool behind_dropped = false;             ///< It was part of some dropped history.
  std::atomic<bool> follows_pass = false;  ///< A ForwardPass lies behind it.
  bool is_spent = false;  ///< A read has computed it, so it needs its inputs only for grad().
  std::atomic<int> spent_uses = 0;  ///< How many of its owners are spent nodes.

  // Scratch for whoever holds graph_mutex(): `index` is valid while `visit` is the holder's.
  std::uint64_t visit = 0;
  int index = 0;
};

/// Where a node was recorded, for work that is done on its behalf.
inline Site site_of(const Node& node) {
  return {.where = node.where,
          .op = node.op_name,
          .layer = &node.layer,
          .written_by_user = node.written_by_user};
}

/// Held to walk or change nodes, and never while computing, so threads can share tensors. The one
/// thing that they must not do is read what depends on a variable while another updates it.
std::mutex& graph_mutex();
/// The serial that the next node will have.
std::uint64_t next_serial();

/// A value that no node's `visit` has had. Needs graph_mutex().
std::uint64_t next_visit();

struct TensorAccess {
  static const NodePtr& node(const Tensor& tensor) { return tensor.node_; }
  static Tensor wrap(NodePtr node) {
    Tensor tensor;
    tensor.node_ = std::move(node);
    return tensor;
  }
};

[[noreturn]] void reject_undefined_tensor();

inline const NodePtr& node_of(const Tensor& tensor) {
  if (!tensor.defined()) reject_undefined_tensor();
  return TensorAccess::node(tensor);
}

inline Tensor tensor_of(NodePtr node) { return TensorAccess::wrap(std::move(node)); }

template <class... Ts>
Nodes nodes_of(const Ts&... tensors) {
  Nodes nodes(sizeof...(tensors));
  [[maybe_unused]] auto place = nodes.begin();
  ((*place++ = node_of(tensors)), ...);
  return nodes;
}

Nodes nodes_in(std::span<const Tensor> tensors);

NodePtr make_node(const Primitive& primitive, const Shape& shape, DType dtype);

/// A node that holds `value`, or with none an Input.
NodePtr make_leaf(const Shape& shape, DType dtype, BufferPtr value);

/// The layer that made a node, or else the op and its line.
std::string describe_maker(const Node& node);
/// Both, as in "log (a.cpp:7) in 'head'" or "matmul in 'dense' (a.cpp:3)".
std::string describe_op(const Node& node);

}  // namespace candor::detail
