#include "runtime/record.h"

#include <algorithm>
#include <new>

#include "base/report.h"
#include "runtime/masks.h"
#include "runtime/step.h"

namespace candor::detail {

Tensor record(const Primitive& primitive, Nodes inputs, const Shape& shape, DType dtype,
              Attributes attributes, Payload payload) try {
  check_sizes(shape);
  NodePtr node = make_node(primitive, shape, dtype);
  node->symbolic = has_open_size(shape);
  bool has_masks = false;
  for (const NodePtr& input : inputs) {
    node->symbolic = node->symbolic || input->symbolic;
    has_masks = has_masks || input->mask != nullptr;
    if (input->follows_pass) node->follows_pass.store(true, std::memory_order_relaxed);
  }
  node->inputs = std::move(inputs);
  node->attributes = std::move(attributes);
  node->payload = std::move(payload);
  Step::current().track(node);
  if (has_masks && !thread_state.site.ignores_masks) inherit_mask(*node);
  return tensor_of(std::move(node));
} catch (const std::bad_alloc&) {
  fail({.code = "out-of-memory",
        .message = "there is no memory left to record this op",
        .fix = "a loop that never ends its step grows one graph: call end_step() in it"});
}

Tensor all_finite(std::span<const Tensor> tensors, Bound bound) {
  static constexpr Primitive primitive{.op = Op::all_finite, .mask = no_mask};
  return record(primitive, nodes_in(tensors), {}, DType::boolean, bound);
}

}  // namespace candor::detail
