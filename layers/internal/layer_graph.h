#pragma once

#include <span>
#include <vector>

#include "graph/node.h"

// Walking the graph that layers leave when they are called on Inputs.

namespace candor::detail {

/// What a node is made from, as far as a model is concerned: the insides of a layer or of
/// a kept call are their own affair.
std::span<const NodePtr> sources_of(const Node& node);
/// What it is computed from, through those insides.
std::span<const NodePtr> operands_of(const Node& node);

/// The nodes after `inputs` that `outputs` need by one of those, in the order of their recording.
Nodes nodes_between(const Tensors& inputs, const Tensors& outputs,
                    std::span<const NodePtr> (*follow)(const Node&));

}  // namespace candor::detail
