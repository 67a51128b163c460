#pragma once

#include "candor/tensor.h"

// Replicas sum their gradients, so each one's loss has to be its share of the global loss.

namespace candor::detail {

/// Marks a scalar as this replica's share of a total.
Tensor as_share(const Tensor& x);

/// Marks the whole penalty on some weights, which every replica computes alike.
Tensor as_penalty(const Tensor& x);

/// Whether a scalar is made of shares, by adding them and multiplying them by numbers.
bool is_share(const Tensor& x);

/// Warns if summing `loss` over the replicas would count a mean, or a penalty, once for each.
void check_loss_scaling(const Tensor& loss);

/// Whether the last thing done to a gradient was to divide it among the replicas.
bool is_scaled_by_hand(const Tensor& gradient);

}  // namespace candor::detail
