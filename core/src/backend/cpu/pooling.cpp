#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "backend/cpu/simd/loops.h"

// oneDNN's max pooling needs a workspace from the forward pass and drops NaN, and it has no sum
// pooling, whose transpose is upsampling. One pair of loops of our own serves them all.

namespace candor::detail::cpu {

Kernel make_pooling(const Instruction& instruction) {
  const bool forward = instruction.op == Op::pool;
  const Shape& in = instruction.inputs[0].shape;
  const Shape& out = instruction.outputs[0].shape;
  const Shape& large = forward ? in : out;
  const Shape& small = forward ? out : in;
  const auto& window = instruction.get<Window>();
  const PoolGeometry geometry = pool_geometry(large, small, window);

  const std::int64_t in_size = extent(in, 1, in.rank());
  const std::int64_t out_size = extent(out, 1, out.rank());
  const std::int64_t large_size = extent(large, 1, large.rank());
  // With few images, the threads also share out the rows that they pool.
  const Partition threads(large.elements());
  const bool has_bands = forward && geometry.planes.large == 1;
  const std::int64_t rows = geometry.rows.small;
  const std::int64_t bands =
      has_bands
          ? std::min(rows, threads.parts() / std::gcd<std::int64_t>(threads.parts(), large[0]))
          : 1;
  const auto loop = forward ? loops().pool : loops().unpool;
  return {[=, images = large[0], by_winners = window.pooling == Pooling::max](const Operands& io) {
    threads.share_out(images * bands, [&](Task task) {
      const std::int64_t image = task.number / bands;
      const std::int64_t first = task.number % bands * rows / bands;
      PoolGeometry band = geometry;
      band.rows.small = (task.number % bands + 1) * rows / bands - first;
      band.rows.pad_before -= first * band.rows.stride;
      loop(band, io.in(0) + image * in_size, by_winners ? io.in(1) + image * large_size : nullptr,
           io.out() + image * out_size + first * geometry.columns.small * geometry.channels);
    });
  }};
}

}  // namespace candor::detail::cpu
