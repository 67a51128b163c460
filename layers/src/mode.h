#pragma once

#include "candor/context.h"
#include "candor/tensor.h"

namespace candor::detail {

/// The result of a layer that has just run as in inference. If `ctx` never said so, training on it
/// gives a warning.
Tensor inference_result(const Tensor& result, const Context& ctx);

}  // namespace candor::detail
