#pragma once

#include <string>

#include "candor/model.h"
#include "candor/record.h"

namespace candor::detail {

struct PyTorchWeightsOptions {
  std::string source{};    ///< Where the tensors came from, for messages.
  std::string left_out{};  ///< A layer whose tensors the model does without.
};

/// Sets all the weights of a model that is inside no other from a PyTorch state_dict, by the names
/// of its layers. Changes nothing unless every weight and every tensor has its match.
void set_pytorch_weights(const Model& model, const Record<Tensor>& tensors,
                         const PyTorchWeightsOptions& options);

}  // namespace candor::detail
