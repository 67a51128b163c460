#include "candor/ops/nn.h"
#include "diagnostics/report.h"
#include "graph/backward.h"
#include "ops/internal.h"
#include "ops/window.h"

namespace candor {

using namespace detail;

namespace {

// A convolution and its two gradients are the three faces of one trilinear form in the images, the
// kernel and the result's gradient, so each one's vjp is the other two.
void conv_vjp(Backward& b);
void input_grad_vjp(Backward& b);
void kernel_grad_vjp(Backward& b);

constexpr Primitive conv{Op::conv, conv_vjp};
constexpr Primitive input_grad{Op::conv_input_grad, input_grad_vjp};
constexpr Primitive kernel_grad{Op::conv_kernel_grad, kernel_grad_vjp};

void give(Backward& b, std::size_t input, const Primitive& face, const Tensor& x, const Tensor& y) {
  b.give(input, [&] {
    return record(face, nodes_of(x, y), b.input_shape(input), DType::float32,
                  b.attributes<Window>());
  });
}

void conv_vjp(Backward& b) {
  give(b, 1, kernel_grad, b.input(0), b.upstream());
  give(b, 0, input_grad, b.upstream(), b.input(1));
}

void input_grad_vjp(Backward& b) {
  give(b, 1, kernel_grad, b.upstream(), b.input(0));
  give(b, 0, conv, b.upstream(), b.input(1));
}

void kernel_grad_vjp(Backward& b) {
  give(b, 1, conv, b.input(0), b.upstream());
  give(b, 0, input_grad, b.input(1), b.upstream());
}

}  // namespace

Tensor conv2d(const Tensor& images, const Tensor& kernel, const ConvolutionOptions& options,
              Location where) {
  const OpScope scope("conv2d", where);
  require_images(images.shape());
  const Shape& weights = kernel.shape();
  if (weights.rank() != 4 || weights[2] != images.shape()[3]) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("a kernel of shape {} does not suit images of shape {}", weights,
                                 images.shape()),
          .fix = fmt::format("give a kernel of shape (height, width, {}, filters)",
                             images.shape()[3])});
  }
  const auto [window, result] = slide(images, {weights[0], weights[1]}, options);
  return record(conv, nodes_of(to_float(images), to_float(kernel)), result.with(3, weights[3]),
                DType::float32, window);
}

}  // namespace candor
