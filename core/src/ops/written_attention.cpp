#include "ops/written_attention.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "backend/math/indexing.h"
#include "candor/autograd.h"
#include "candor/ops.h"
#include "candor/ops/attention.h"
#include "ops/backward.h"
#include "ops/internal.h"
#include "runtime/evaluate.h"

// The written nodes stay in the graph, behind a view that is computed from the kernel alone. So
// they cost nothing unless the user reads one, or asks for its gradient.

namespace candor::detail {
namespace {

/// A score this low gets a weight of exactly 0 beside any real one.
constexpr double hiding_score = -1e9;

/// `source` with its axes in another order, which has not been recorded yet.
struct Permuted {
  Tensor source;
  std::vector<int> order;
};

struct WrittenAttention {
  Permuted query;  ///< The three as (batch, steps, [heads], depth).
  Permuted key;
  Permuted value;
  Tensor scale;
  bool is_divided = false;
  Tensor bias;
  Tensor condition;  ///< Of a where() that hides scores behind `fill`.
  bool hides_if_true = false;
  Tensor fill;
  Tensors bypassed;
};

bool is_plain_float(const Node& node) { return node.dtype == DType::float32 && !node.symbolic; }

/// Whether it is yet to be computed, and has no mask of padding to see to.
bool can_be_bypassed(const Node& node, Op op) {
  return node.op() == op && is_plain_float(node) && node.mask == nullptr && !node.inputs.empty() &&
         node.value == nullptr && node.failure == nullptr;
}

bool is_map_of(const Node& node, Function function) {
  const auto* own = std::get_if<Function>(&node.attributes);
  return can_be_bypassed(node, Op::map) && own != nullptr && *own == function;
}

/// The source's axis for each of its own, if the node is a transpose.
std::optional<std::vector<int>> transposed_order(const Node& node) {
  if (!can_be_bypassed(node, Op::strided_read)) return std::nullopt;
  const Shape& from = node.inputs[0]->shape;
  const auto& strides = std::get<Strides>(node.attributes);
  if (from.rank() != node.shape.rank() || strides.offset != 0) return std::nullopt;
  std::vector<int> order;
  for (int axis = 0; axis < from.rank(); ++axis) {
    for (int source = 0; source < from.rank() && std::ssize(order) == axis; ++source) {
      const bool fits =
          from[source] == node.shape[axis] && row_major(from).steps[source] == strides.steps[axis];
      if (fits && std::ranges::count(order, source) == 0) order.push_back(source);
    }
    if (std::ssize(order) == axis) return std::nullopt;
  }
  return order;
}

/// Looks behind the transposes that split heads, so that the kernel reads them where they lie.
Permuted behind_transposes(Permuted x, Tensors& bypassed) {
  while (const std::optional<std::vector<int>> inner = transposed_order(*node_of(x.source))) {
    for (int& axis : x.order) axis = (*inner)[axis];
    bypassed.push_back(x.source);
    x.source = tensor_of(node_of(x.source)->inputs[0]);
  }
  return x;
}

bool hides_scores(const Node& fill) {
  const auto* number = std::get_if<ExactNumber>(&fill.attributes);
  return number != nullptr && number->value <= hiding_score;
}

/// The kernel has no gradient for a bias.
bool depends_on_variables(const NodePtr& node) {
  const Walk walk({&node, 1}, differentiable_inputs);
  for (int i = 0; i < walk.size(); ++i) {
    if (walk[i]->variable != nullptr) return true;
  }
  return false;
}

/// From the scaled scores on, into `found`. Needs graph_mutex().
bool match_scores(Tensor scores, WrittenAttention& found) {
  Tensors bypassed = scores;
  Tensor scale;
  const bool is_divided = is_map_of(*node_of(scores), Function::divide);
  if (is_divided || is_map_of(*node_of(scores), Function::multiply)) {
    const Nodes& sides = node_of(scores)->inputs;
    const std::size_t side = !is_divided && sides[0]->shape.rank() == 0 ? 1 : 0;
    if (sides[1 - side]->shape.rank() != 0) return false;
    scale = tensor_of(sides[1 - side]);
    scores = tensor_of(sides[side]);
    bypassed.push_back(scores);
  }
  const Node& product = *node_of(scores);
  if (!can_be_bypassed(product, Op::matmul) || product.shape != found.bypassed[0].shape()) {
    return false;
  }
  const auto [is_query_turned, is_key_turned] = std::get<Transposes>(product.attributes);
  if (is_query_turned || is_key_turned || product.inputs[0]->shape.elements() == 0) return false;
  const bool has_heads = product.shape.rank() == 4;
  found.query = {tensor_of(product.inputs[0]), found.value.order};
  found.key = {tensor_of(product.inputs[1]),
               has_heads ? std::vector{0, 3, 1, 2} : std::vector{0, 2, 1}};
  found.scale = scale;
  found.is_divided = is_divided;
  for (const Tensor& x : bypassed) found.bypassed.push_back(x);
  return true;
}

/// The same from the softmax's input on.
bool match_logits(const Tensor& logits, WrittenAttention& found) {
  const Nodes& in = node_of(logits)->inputs;
  for (const std::size_t side : {0, 1}) {
    if (is_map_of(*node_of(logits), Function::where) && hides_scores(*in[2 - side]) &&
        match_scores(tensor_of(in[1 + side]), found)) {
      found.condition = tensor_of(in[0]);
      found.hides_if_true = side == 1;
      found.fill = tensor_of(in[2 - side]);
      found.bypassed.push_back(logits);
      return true;
    }
    if (is_map_of(*node_of(logits), Function::add) && !depends_on_variables(in[1 - side]) &&
        match_scores(tensor_of(in[side]), found)) {
      found.bias = tensor_of(in[1 - side]);
      found.bypassed.push_back(logits);
      return true;
    }
  }
  return match_scores(logits, found);
}

std::optional<WrittenAttention> match_attention(const Tensor& weights, const Tensor& value) {
  const std::scoped_lock lock(graph_mutex());
  if (!can_be_bypassed(*node_of(weights), Op::softmax)) return std::nullopt;
  WrittenAttention found;
  found.bypassed = weights;
  found.value = {value, value.rank() == 4 ? std::vector{0, 2, 1, 3} : std::vector{0, 1, 2}};
  if (!match_logits(tensor_of(node_of(weights)->inputs[0]), found)) return std::nullopt;
  for (Permuted* x : {&found.query, &found.key, &found.value}) {
    *x = behind_transposes(*x, found.bypassed);
  }
  return found;
}

/// With the axes of the scores, and one head if they have none.
Tensor with_head_axis(Tensor x, int rank) {
  while (x.rank() < rank) x = expand_dims(x, 0);
  return rank == 4 ? x : expand_dims(x, 1);
}

Tensor attend_by_kernel(const WrittenAttention& found, const Shape& shape) {
  const auto heads_of = [](const Permuted& x) {
    const Tensor ordered = transpose(x.source, x.order);
    return ordered.rank() == 4 ? ordered : expand_dims(ordered, 2);
  };
  Tensor query = heads_of(found.query);
  const Tensor value = heads_of(found.value);
  if (found.scale.defined()) query = found.is_divided ? query / found.scale : query * found.scale;

  DotProductOptions options{.scale = 1};
  Tensor highest;  // For each row, the most that is added to a score or put in its place.
  if (found.condition.defined()) {
    options.mask = with_head_axis(
        found.hides_if_true ? logical_not(found.condition) : found.condition, shape.rank());
    highest = max(where(options.mask, 0.0F, found.fill), -1, {.keepdims = true});
  } else if (found.bias.defined()) {
    options.bias = with_head_axis(found.bias, shape.rank());
    highest = max(stop_gradient(options.bias), -1, {.keepdims = true});
  }
  Tensor result = attention(query, heads_of(found.key), value, options);
  if (highest.defined()) {
    // The kernel gives zeros for a row that is all hidden. A softmax weighs all its keys alike, or
    // at -inf gives NaN.
    highest = transpose(highest, {0, 2, 1, 3});
    const double hidden =
        options.mask.defined() ? hiding_score : std::numeric_limits<float>::lowest();
    result = where(highest <= hidden, mean(value, 1, {.keepdims = true}) + highest * 0, result);
  }
  return shape.rank() == 4 ? transpose(result, {0, 2, 1, 3}) : squeeze(result, 2);
}

/// The inputs are the kernel's result, the written product, and what the kernel bypasses.
void written_attention_vjp(Backward& b) {
  bool is_asked_for = false;
  for (std::size_t i = 1; i < b.input_count(); ++i) is_asked_for = is_asked_for || b.is_target(i);
  b.give(is_asked_for ? 1 : 0, [&] { return b.upstream(); });
}

}  // namespace

Tensor fuse_written_attention(Tensor product, const Tensor& weights, const Tensor& value) {
  const Node& node = *node_of(product);
  const int rank = weights.rank();
  if (node_of(weights)->op() != Op::softmax || rank < 3 || rank > 4 || value.rank() != rank ||
      !is_plain_float(node) || node.mask != nullptr || node_of(value)->mask != nullptr ||
      weights.shape().with(-1, value.shape()[-1]) != node.shape ||
      value.shape().with(-2, node.shape[-2]) != node.shape || value.shape().elements() == 0 ||
      !optimizing()) {
    return product;
  }
  const std::optional<WrittenAttention> found = match_attention(weights, value);
  if (!found) return product;
  const UnmaskedScope unmasked;
  Nodes inputs = nodes_of(attend_by_kernel(*found, node.shape), product);
  for (const Tensor& x : found->bypassed) inputs.push_back(node_of(x));
  static constexpr Primitive primitive{Op::view, written_attention_vjp};
  return record(primitive, std::move(inputs), node.shape, node.dtype);
}

}  // namespace candor::detail
