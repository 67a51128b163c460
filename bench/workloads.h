#pragma once

#include <candor/candor.h>

#include <cstdint>
#include <span>

namespace candor::bench {

/// A network, with the batch that it is timed on.
struct Workload {
  const char* name;
  Tensor (*network)(const Tensor& input);
  Shape batch;
  Loss loss;
  std::int64_t trainable_parameters;  ///< As Keras and PyTorch count them.
  int vocabulary = 0;                 ///< If its inputs are ids. So are a language model's targets.
  /// In place of the loss, for a network that has no targets.
  Tensor (*objective)(const Model& model, const Tensor& x) = nullptr;
};

std::span<const Workload> workloads();

Model compiled_model(const Workload& workload);

/// Inputs of that shape, and targets that suit the model.
Batch random_batch(const Workload& workload, const Model& model, const Shape& shape);

}  // namespace candor::bench
