#include "runtime/tensor_data.h"

#include "base/report.h"
#include "runtime/reading.h"

namespace candor::detail {

bool is_computed(const Tensor& tensor) {
  const Node& node = *node_of(tensor);
  if (node.op() == Op::leaf) return !node.symbolic;
  const std::scoped_lock lock(graph_mutex());
  return node.value != nullptr;
}

std::span<const std::byte> bytes_of(const Tensor& tensor) {
  const NodePtr& node = node_of(tensor);
  if (!is_computed(tensor)) compute({&node, 1});
  return {node->value->data(), node->value->size()};
}

double number_of(const Tensor& tensor) {
  return visit_values(tensor, [](auto values) { return static_cast<double>(values.front()); });
}

Tensors materialize(const Tensors& tensors) {
  Nodes missing;
  for (const Tensor& tensor : tensors) {
    if (!is_computed(tensor)) missing.push_back(node_of(tensor));
  }
  if (!missing.empty()) compute(missing);
  Tensors values;
  for (const Tensor& tensor : tensors) {
    const Node& node = *node_of(tensor);
    const bool plain = node.op() == Op::leaf && node.variable == nullptr;
    values.push_back(plain ? tensor : tensor_of(make_leaf(node.shape, node.dtype, node.value)));
  }
  return values;
}

}  // namespace candor::detail
