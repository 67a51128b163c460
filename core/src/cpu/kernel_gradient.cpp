#include <algorithm>
#include <string_view>

#include "cpu/kernels.h"
#include "cpu/parallel.h"
#include "cpu/simd/loops.h"

// A convolution's gradient for its kernel. On AVX2, oneDNN's reaches about half of the peak with
// few channels. In NHWC one row of a window is one run of memory, so that row's gradient is a sum
// of outer products of such runs with the result's gradient, and nothing has to be repacked.

namespace candor::detail::cpu {
namespace {

class DirectKernelGradient {
 public:
  explicit DirectKernelGradient(const Instruction& instruction)
      : x_(instruction.inputs[0].shape),
        dy_(instruction.inputs[1].shape),
        window_(instruction.get<Window>()),
        weights_(instruction.outputs[0].elements()),
        height_((dy_[1] - 1) * window_.strides.height + window_.size.height),
        width_((dy_[2] - 1) * window_.strides.width + window_.size.width),
        images_(x_[0], dy_[1] * dy_[2] * weights_) {}

  std::size_t scratch_bytes() const { return images_.parts() * part_floats() * sizeof(float); }

  void operator()(const Operands& io) const {
    auto* scratch = reinterpret_cast<float*>(io.scratch);
    images_.run([&](int part, std::int64_t begin, std::int64_t end) {
      float* sums = scratch + part * part_floats();
      std::fill_n(sums, part_floats(), 0.0F);
      for (std::int64_t image = begin; image < end; ++image) {
        copy_into_frame(io.in(0) + image * extent(x_, 1, 4), sums + weights_);
        add_image(sums + weights_, io.in(1) + image * extent(dy_, 1, 4), sums);
      }
    });
    std::copy_n(scratch, weights_, io.out());
    for (int part = 1; part < images_.parts(); ++part) {
      std::transform(io.out(), io.out() + weights_, scratch + part * part_floats(), io.out(),
                     std::plus());
    }
  }

 private:
  /// A gradient, and a frame: an image with its padding.
  std::int64_t part_floats() const {
    return weights_ + divide_up(height_ * width_ * x_[3], 16) * 16;
  }

  void copy_into_frame(const float* image, float* frame) const {
    const auto [top, left] = window_.pad_before;
    for (std::int64_t row = 0; row < std::min(x_[1], height_ - top); ++row) {
      std::copy_n(image + row * x_[2] * x_[3], std::min(x_[2], width_ - left) * x_[3],
                  frame + ((row + top) * width_ + left) * x_[3]);
    }
  }

  void add_image(const float* frame, const float* dy, float* sums) const {
    constexpr std::int64_t cached_floats =
        4096;  // Of the frame and of dy together: half the L1 cache.
    const std::int64_t frame_row = width_ * x_[3];
    OuterProducts pixels{.rows = 0,
                         .columns = dy_[2],
                         .row_step = window_.strides.height * frame_row,
                         .column_step = window_.strides.width * x_[3],
                         .taps = window_.size.width * x_[3],
                         .filters = dy_[3]};
    const std::int64_t rows = std::max<std::int64_t>(
        divide_up(64, dy_[2]), cached_floats / (pixels.row_step + dy_[2] * dy_[3]));
    for (std::int64_t row = 0; row < dy_[1]; row += rows) {
      pixels.rows = std::min(rows, dy_[1] - row);
      for (std::int64_t down = 0; down < window_.size.height; ++down) {
        loops().add_outer_products(pixels, frame + row * pixels.row_step + down * frame_row,
                                   dy + row * dy_[2] * dy_[3], sums + down * pixels.taps * dy_[3]);
      }
    }
  }

  Shape x_;
  Shape dy_;
  Window window_;
  std::int64_t weights_;
  std::int64_t height_;  // Of the frame.
  std::int64_t width_;
  Partition images_;
};

}  // namespace

std::optional<Kernel> make_direct_kernel_gradient(const Instruction& instruction) {
  constexpr std::int64_t most_weights = 40'000;  // Each thread's sums have to stay in its L2 cache.
  const auto& window = instruction.get<Window>();
  const Shape& x = instruction.inputs[0].shape;
  const Shape& dy = instruction.inputs[1].shape;
  const bool fills_tiles = window.size.width * x[3] % 6 == 0 && dy[3] % 16 == 0;
  if (std::string_view(loops().instruction_set) != "avx2" || !fills_tiles || window.groups > 1 ||
      window.dilation != 1 || instruction.outputs[0].elements() > most_weights ||
      dy[1] * dy[2] < 32 || x[0] < omp_get_max_threads()) {
    return std::nullopt;
  }
  const DirectKernelGradient gradient(instruction);
  return Kernel{gradient, gradient.scratch_bytes()};
}

}  // namespace candor::detail::cpu
