#pragma once

#include <functional>

#include "candor/tensor.h"

// For an op that is defined in simpler ops, and that has kernels of its own in float32.

namespace candor::detail {

struct FusedForm {
  /// The op in simpler ops. It serves other dtypes, ONNX, and second derivatives.
  std::function<Tensor(const Tensors& inputs)> definition;
  /// Records the kernel: the result, and then whatever else `backward` needs.
  std::function<Tensors(const Tensors& inputs)> forward;
  /// Records the kernel for the gradients of the first `gradients` inputs.
  std::function<Tensors(const Tensors& inputs, const Tensors& results, const Tensor& upstream)>
      backward;
  std::size_t gradients;
};

/// Takes the kernels where they can run, and otherwise the definition. The first input has the
/// dtype to compute in. The result has no mask. The functions are kept with the result, so they
/// must hold no tensor.
Tensor record_either_form(FusedForm form, const Tensors& inputs);

}  // namespace candor::detail
