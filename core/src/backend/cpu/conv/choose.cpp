#include "backend/cpu/conv/regions.h"
#include "backend/cpu/conv/tiling.h"

namespace candor::detail::cpu {
namespace {

/// Compares costs in vector multiplications. They depend on the shapes and the instruction set
/// alone, so the choice is the same on every run.
bool suits_winograd(const Convolution& c) {
  const auto is_dense_square = [&](int size) {
    const auto fits = [=](const WindowAxis& axis) {
      return axis.size == size && axis.stride == 1 && axis.dilation == 1;
    };
    return fits(c.window.height()) && fits(c.window.width());
  };
  if (c.x.rank() != 4 || (!is_dense_square(3) && !is_dense_square(2))) return false;
  constexpr std::int64_t transform = 200;  // Of one vector of a tile.
  constexpr std::int64_t start = 20'000;
  const std::int64_t lanes = product_loops(c.target()[-1]).lanes;
  const std::int64_t depth = c.source()[-1];
  const std::int64_t in = divide_up(depth, lanes);
  const std::int64_t out = divide_up(c.target()[-1], lanes);
  const std::int64_t each_tile = tile_points * depth * out + transform * (in + out);
  // Tiles gain by the columns that share each copy of a patch.
  const std::int64_t pairs_gain = is_on_tiles(c) ? std::min<std::int64_t>(out, 6) : 2;
  const std::int64_t directly = terms_of(c) * out / (paired_loops(c) != nullptr ? pairs_gain : 1);
  // For one vector of a filter. Transformed, deep ones no longer fit in a core's cache; and in
  // inference the direct algorithm has its weights ready.
  const std::int64_t each_filter = (depth > 128 ? 1800 : 400) + (c.infers ? 1000 : 0);
  return start + Tiling(c).count() * each_tile + each_filter * depth * out < directly;
}

}  // namespace

Algorithm choose_algorithm(const Convolution& c) {
  if (c.pass == Op::conv_kernel_grad) {
    return suits_winograd(c) ? winograd_kernel_gradient(c) : direct_kernel_gradient(c);
  }
  return suits_winograd(c) ? winograd(c) : direct(c);
}

}  // namespace candor::detail::cpu
