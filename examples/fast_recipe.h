#pragma once

// The recipe of Keller Jordan's airbench (arXiv:2404.00498), which holds CIFAR-10's speed records.

#include <candor/candor.h>

namespace fast_recipe {

/// Its first layers are fitted to the uint8 `images`. Its last two blocks have `width` filters.
candor::Model network(const candor::Tensor& images, int width);

/// Batches without end, in which each two passes show every image once as it is and once mirrored.
candor::Dataset training_batches(const candor::Batch& rows, std::int64_t batch_size);

void compile(const candor::Model& model, std::int64_t steps);

/// The accuracy of the mean score of six views of each image.
double accuracy_with_views(const candor::Model& model, const candor::Batch& rows);

}  // namespace fast_recipe
