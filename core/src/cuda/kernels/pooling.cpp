#include "cuda/kernels/images.h"
#include "cuda/kernels/kernels.h"

// cuDNN has no sum pooling, pads only both sides alike, and its gradients need the forward result.
// Our own kernel does what it cannot.

namespace candor::detail::cuda {
namespace {

bool is_padded_evenly(const PoolAxis& axis) {
  const std::int64_t padded = axis.large + 2 * axis.pad_before;
  return padded >= axis.size && axis.pad_before < axis.size &&
         (padded - axis.size) / axis.stride + 1 == axis.small;
}

Kernel pool_in_cudnn(const Instruction& instruction, Launcher& gpu) {
  const auto& window = instruction.get<Window>();
  const std::shared_ptr pooling =
      create<Owned<cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor>>(
          cudnnCreatePoolingDescriptor, "cudnnCreatePoolingDescriptor");
  check(cudnnSetPooling2dDescriptor(
            pooling.get(),
            window.pooling == Pooling::max ? CUDNN_POOLING_MAX
                                           : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
            CUDNN_PROPAGATE_NAN, narrow(window.size.height), narrow(window.size.width),
            narrow(window.pad_before.height), narrow(window.pad_before.width),
            narrow(window.strides.height), narrow(window.strides.width)),
        "cudnnSetPooling2dDescriptor");
  const auto run = [pooling, cudnn = gpu.cudnn(), large = Images(instruction.inputs[0].shape),
                    small = Images(instruction.outputs[0].shape)](const Operands& io) {
    check(cudnnPoolingForward(cudnn, pooling.get(), &one, large.get(), io.in(0), &zero, small.get(),
                              io.out()),
          "cudnnPoolingForward");
  };
  return {.run = run, .name = "cuDNN"};
}

}  // namespace

Kernel make_pooling(const Instruction& instruction, Launcher& gpu) {
  const bool forward = instruction.op == Op::pool;
  const Value& in = instruction.inputs[0];
  const Value& out = instruction.outputs[0];
  const auto& window = instruction.get<Window>();
  const PoolGeometry geometry =
      pool_geometry(forward ? in.shape : out.shape, forward ? out.shape : in.shape, window);
  const bool by_winners = window.pooling == Pooling::max;
  const bool is_usual = by_winners ? instruction.inputs[1].storage == in.storage : geometry.average;
  if (forward && is_usual && Images::are_few(in.shape) && is_padded_evenly(geometry.rows) &&
      is_padded_evenly(geometry.columns)) {
    return pool_in_cudnn(instruction, gpu);
  }
  return {[=, &gpu, items = out.elements()](const Operands& io) {
    gpu.launch(items, Pool{geometry, io.in(0), by_winners ? io.in(1) : nullptr, io.out(), forward});
  }};
}

}  // namespace candor::detail::cuda
