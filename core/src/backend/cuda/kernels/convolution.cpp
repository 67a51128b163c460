#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cuda/kernels/cudnn_convolution.h"
#include "backend/cuda/kernels/kernels.h"
#include "base/report.h"

// Puts a convolution's arrays into the forms that cuDNN takes, and its result back.

namespace candor::detail::cuda {
namespace {

/// One of the three arrays. Unless cuDNN takes it as it is, it passes through scratch memory.
class Staged {
 public:
  /// `places` are those of our elements in `theirs`, if they differ.
  Staged(const Shape& ours, const Shape& theirs, const std::optional<Strides>& places, bool halved,
         ScratchParts& scratch)
      : shape_(theirs),
        elements_(ours.elements()),
        index_(places ? Scattered(ours, *places) : Scattered({elements_}, {0, {1}})),
        is_halved_(halved),
        bytes_(places || halved ? theirs.elements() * (halved ? 2 : 4) : 0),
        offset_(scratch.add(bytes_)) {}

  const Shape& shape() const { return shape_; }

  void* address(const Operands& io, void* ours) const {
    return bytes_ > 0 ? ScratchParts::at(io, offset_) : ours;
  }

  void copy(const Launcher& gpu, const Operands& io, void* ours, bool back) const {
    if (bytes_ == 0) return;
    void* theirs = address(io, ours);
    if (!back && shape_.elements() > elements_) gpu.fill(theirs, 0, bytes_);
    auto* whole = static_cast<float*>(ours);
    if (is_halved_) {
      gpu.launch(elements_,
                 StridedCopy<float, Bfloat16>{index_, whole, static_cast<Bfloat16*>(theirs), back});
    } else {
      gpu.launch(elements_, StridedCopy<float>{index_, whole, static_cast<float*>(theirs), back});
    }
  }

 private:
  Shape shape_;
  std::int64_t elements_;
  Scattered index_;
  bool is_halved_;
  std::size_t bytes_;
  std::size_t offset_;
};

/// Pads the images itself if cuDNN's even padding would give another size, as "same" can.
Staged stage_images(const Shape& x, const Shape& y, Window& window, bool halved,
                    ScratchParts& scratch) {
  Shape padded = x;
  bool is_even = true;
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    const WindowAxis& along = window.along(x, axis);
    const std::int64_t room = x[axis] + 2 * std::int64_t{along.pad_before} - along.span();
    is_even = is_even && room >= 0 && room / along.stride + 1 == y[axis];
    padded[axis] =
        std::max(along.pad_before + x[axis], (y[axis] - 1) * along.stride + along.span());
  }
  if (is_even) return {x, x, std::nullopt, halved, scratch};
  Strides places = row_major(padded);
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    places.offset += std::exchange(window.along(x, axis).pad_before, 0) * places.steps[axis];
  }
  return {x, padded, places, halved, scratch};
}

/// Ours is Keras's, with the filters last, and theirs has them first.
Staged stage_kernel(const Shape& kernel, bool halved, ScratchParts& scratch) {
  const Shape filter = kernel.without(-1);
  Strides places = row_major(filter);
  places.steps[filter.rank()] = filter.elements();
  return {kernel, filter.inserted(0, kernel[-1]), places, halved, scratch};
}

/// A 1x1 convolution with no stride is a product of matrices as they lie.
Kernel as_matmul(Instruction instruction, Launcher& gpu) {
  instruction.attributes =
      Transposes{instruction.op == Op::conv_kernel_grad, instruction.op == Op::conv_input_grad};
  for (Value* matrix :
       {instruction.inputs.data(), &instruction.inputs[1], instruction.outputs.data()}) {
    matrix->shape = {matrix->shape.without(-1).elements(), matrix->shape[-1]};
  }
  return make_matmul(instruction, gpu);
}

Kernel in_cudnn(const Instruction& instruction, Launcher& gpu) {
  using Three = CudnnConvolution::Three<std::size_t>;
  // Which of the three are its two inputs, and then its result.
  const Three roles = instruction.op == Op::conv              ? Three{0, 1, 2}
                      : instruction.op == Op::conv_input_grad ? Three{2, 1, 0}
                                                              : Three{0, 2, 1};
  CudnnConvolution::Three<Shape> shapes;
  shapes[roles[0]] = instruction.inputs[0].shape;
  shapes[roles[1]] = instruction.inputs[1].shape;
  shapes[roles[2]] = instruction.outputs[0].shape;
  if (shapes[1].rank() == 3) {
    shapes = {as_images(shapes[0]), shapes[1].inserted(0, 1), as_images(shapes[2])};
  }

  Window window = instruction.get<Window>();
  // Tensor cores take channels eight at a time, and the rest would gain nothing from the rounding.
  const bool is_wide = shapes[1][-2] % 8 == 0 && shapes[1][-1] / window.groups % 8 == 0;
  const ProductPrecision precision = instruction.precision == ProductPrecision::bfloat16 && !is_wide
                                         ? ProductPrecision::tensor_float32
                                         : instruction.precision;
  const bool halved = precision == ProductPrecision::bfloat16;
  ScratchParts scratch;
  const std::array arrays{stage_images(shapes[0], shapes[2], window, halved, scratch),
                          stage_kernel(shapes[1], halved, scratch),
                          Staged(shapes[2], shapes[2], std::nullopt, halved, scratch)};
  const auto convolution = std::make_shared<CudnnConvolution>(
      gpu.cudnn(), instruction.op,
      std::array{arrays[0].shape(), arrays[1].shape(), arrays[2].shape()}, window, precision);
  const std::size_t workspace = scratch.add(convolution->workspace_bytes());

  const auto run = [=, &gpu](const Operands& io) {
    const std::array ours{io.inputs[0], io.inputs[1], io.outputs[0]};
    CudnnConvolution::Three<void*> theirs{};
    for (std::size_t i = 0; i < 3; ++i) theirs[roles[i]] = arrays[roles[i]].address(io, ours[i]);
    for (std::size_t i = 0; i < 2; ++i) arrays[roles[i]].copy(gpu, io, ours[i], false);
    convolution->run(theirs, ScratchParts::at(io, workspace));
    arrays[roles[2]].copy(gpu, io, ours[2], true);
  };
  return {run, scratch.bytes(), {}, fmt::format("cuDNN algorithm {}", convolution->algorithm())};
}

}  // namespace

Kernel make_convolution(const Instruction& instruction, Launcher& gpu) {
  const auto& window = instruction.get<Window>();
  if (window.axes == Window::Axes{} && window.groups == 1) return as_matmul(instruction, gpu);
  return with_epilogue(in_cudnn(instruction, gpu), instruction, gpu);
}

}  // namespace candor::detail::cuda
