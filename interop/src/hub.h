#pragma once

#include <string>

#include "candor/record.h"

namespace candor::detail {

/// The tensors in model.safetensors of a model on the Hugging Face hub, named as "owner/model".
/// It is downloaded only if it is not in the cache.
Record<Tensor> load_from_hub(const std::string& model);

}  // namespace candor::detail
