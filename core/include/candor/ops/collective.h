#pragma once

#include <cstdint>
#include <optional>

#include "candor/context.h"
#include "candor/tensor.h"

// Ops for the function given to Strategy::run. Anywhere else, there is one replica.

namespace candor {

enum class Reduce { sum, mean };

/// Gives every replica the element-wise sum or mean of their tensors. All must make the same calls
/// in the same order, with one shape and dtype. It has a gradient.
Tensor all_reduce(Reduce op, const Tensor& x, const Context& ctx,
                  Location where = Location::current());

struct AverageLossOptions {
  Tensor sample_weight{};
  /// By default the rows of all replicas' losses, if run was given a distributed batch and each of
  /// its examples has the same number of them. With no such batch, this replica's rows times the
  /// number of replicas.
  std::optional<std::int64_t> global_batch_size{};
};

/// This replica's share of the mean loss: sum(loss x weight) / global batch size, or 0 if that size
/// is 0. Gradients are summed over the replicas, so this is the loss to give to grad; Reduce::sum
/// makes the mean of it. Axes after the first are summed too, and not averaged.
Tensor compute_average_loss(const Tensor& per_example, const Context& ctx,
                            const AverageLossOptions& options = {},
                            Location where = Location::current());

/// This replica's share of a penalty on the weights, which then counts once in the sum.
Tensor scale_regularization_loss(const Tensor& penalty, const Context& ctx,
                                 Location where = Location::current());

}  // namespace candor
