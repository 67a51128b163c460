#pragma once

#include "optimizer_state.h"

// What an optimizer stages in the step, once its gradients are summed over the replicas.

namespace candor::detail {

/// Adds the gradients to those that have been kept, for a later update.
void accumulate(const std::shared_ptr<OptimizerState>& optimizer,
                const std::vector<Variable>& weights, std::span<const Tensor> gradients);

/// Makes update number `iteration`, counted from 0.
void descend(const std::shared_ptr<OptimizerState>& optimizer, const std::vector<Variable>& weights,
             std::vector<Tensor> gradients, std::int64_t iteration, double rate);

}  // namespace candor::detail
