#include "ops/calls.h"

#include "graph/walk.h"
#include "runtime/record.h"

namespace candor::detail {

Tensors mark_call(const Tensors& results, const Tensors& inputs, Call call) {
  const auto shared = std::make_shared<const Call>(std::move(call));
  Tensors marks;
  for (const Tensor& result : results) {
    Nodes nodes = nodes_in(inputs);
    nodes.insert(nodes.begin(), node_of(result));
    marks.push_back(record(mark_primitive, std::move(nodes), result.shape(), result.dtype(), {},
                           make_payload(CallResult{shared, marks.count(), results.count()})));
  }
  return marks;
}

std::optional<Call> call_of(const Node& node) {
  if (node.primitive->call != nullptr) return node.primitive->call(node);
  if (node.op() != Op::plain) return std::nullopt;
  const auto* arguments = std::get_if<Arguments>(&node.attributes);
  Call call{node.primitive->name};
  if (arguments != nullptr) call.integers.assign(arguments->begin(), arguments->end());
  return call;
}

Call call_with_shape(const char* name, const Shape& shape, std::vector<std::int64_t> leading) {
  leading.insert(leading.end(), shape.begin(), shape.end());
  return {name, std::move(leading)};
}

}  // namespace candor::detail
