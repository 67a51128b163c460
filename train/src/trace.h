#pragma once

#include <vector>

#include "candor/model.h"
#include "graph/node.h"

namespace candor::detail {

/// What a model records in inference, on Inputs like those that it was built for.
struct Trace {
  Tensors inputs;
  Tensors outputs;
};

/// Fails unless the model is built.
Trace trace_inference(const Model& model);

/// The inputs that a node is computed from. A layer's result also lists the layer's own inputs.
std::span<const NodePtr> operands_of(const Node& node);

/// The nodes behind `outputs`, each after the inputs that `follow` gives for it.
std::vector<NodePtr> nodes_behind(const Tensors& outputs,
                                  std::span<const NodePtr> (*follow)(const Node&) = operands_of);

}  // namespace candor::detail
