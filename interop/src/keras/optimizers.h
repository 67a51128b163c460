#pragma once

#include "candor/optimizers.h"
#include "keras/objects.h"

namespace candor::detail {

/// For optimizer_from.
Config optimizer_from_keras(const Config& object, Obstacles& obstacles);
Config optimizer_to_keras(const Optimizer& optimizer, Obstacles& obstacles);

/// Keras's arrays for an optimizer of these trainable weights, which are in Keras's order.
std::vector<Tensor> optimizer_arrays(const Optimizer& optimizer,
                                     const std::vector<Variable>& weights);
void set_optimizer_arrays(const Optimizer& optimizer, const std::vector<Variable>& weights,
                          const std::vector<Tensor>& arrays);

}  // namespace candor::detail
