#include "backend/cuda/kernels/kernels.h"

namespace candor::detail::cuda {
namespace {

Windows windows_of(const Shape& large, const Shape& small, const Window& window) {
  const PoolGeometry geometry = pool_geometry(large, small, window);
  const auto slide = [](const PoolAxis& axis) {
    narrow(axis.large + axis.pad_before);
    return Slide{axis.large, axis.small, axis.stride, narrow(axis.size), narrow(axis.pad_before)};
  };
  return {{slide(geometry.planes), slide(geometry.rows), slide(geometry.columns)},
          geometry.channels,
          narrow(large.without(0).elements()),
          narrow(small.without(0).elements()),
          geometry.average};
}

}  // namespace

Kernel make_pooling(const Instruction& instruction, Launcher& gpu) {
  const bool forward = instruction.op == Op::pool;
  const Shape& large = (forward ? instruction.inputs : instruction.outputs)[0].shape;
  const Shape& small = (forward ? instruction.outputs : instruction.inputs)[0].shape;
  const Windows windows = windows_of(large, small, instruction.get<Window>());
  const bool by_winners = instruction.get<Window>().pooling == Pooling::max;
  if (forward) {
    return {[=, &gpu](const Operands& io) {
      gpu.launch(small.elements(),
                 Pool{windows, io.in(0), by_winners ? io.in(1) : nullptr, io.out()});
    }};
  }
  const auto run = [=, &gpu](const Operands& io) {
    auto* winners = by_winners ? reinterpret_cast<std::int32_t*>(io.scratch) : nullptr;
    if (by_winners) {
      gpu.launch(small.elements(), Pool{windows, nullptr, io.in(1), nullptr, winners});
    }
    gpu.launch(large.elements(), Unpool{windows, io.in(0), winners, io.out()});
  };
  return {run, by_winners ? small.elements() * sizeof(std::int32_t) : 0};
}

}  // namespace candor::detail::cuda
