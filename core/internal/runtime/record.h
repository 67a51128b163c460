#pragma once

#include <span>
#include <vector>

#include "graph/node.h"

namespace candor::detail {

/// Adds a node to the graph and to the thread's step, at the thread's site. Its arguments must have
/// been checked.
Tensor record(const Primitive& primitive, Nodes inputs, const Shape& shape, DType dtype,
              Attributes attributes = {}, Payload payload = {});

/// One bool: whether the float32 and float64 `tensors` are finite and keep to `bound`, and whether
/// the bool ones are true throughout.
Tensor all_finite(std::span<const Tensor> tensors, Bound bound = {});

}  // namespace candor::detail
