#include "backend/cuda/kernels/tiled_product.h"

#include <algorithm>
#include <span>

namespace candor::detail::cuda {
namespace {

bool keeps_alignment(const Indexer& indexer, std::size_t first_axis = 0) {
  return indexer.first % lanes == 0 &&
         std::ranges::all_of(std::span(indexer.axes).subspan(first_axis), [](const auto& axis) {
           return axis.size.size() == 1 || axis.step % lanes == 0;
         });
}

void find_runs(Factor& factor, bool is_deep, const Indexer& batch) {
  const Indexer& along = is_deep ? factor.depth : factor.lines;
  const auto& [size, step] = along.axes[0];
  factor.has_runs = size.size() % lanes == 0 && step == 1 && keeps_alignment(along, 1) &&
                    keeps_alignment(is_deep ? factor.lines : factor.depth) &&
                    keeps_alignment(batch);
}

template <Deep deep>
Work in_tiles(const Products& products, std::size_t shape) {
  if (shape == 0) return ProductsInTiles<deep, 0>{products};
  return shape == 1 ? Work(ProductsInTiles<deep, 1>{products}) : ProductsInTiles<deep, 2>{products};
}

}  // namespace

Indexer indexer(std::initializer_list<Extent> extents, std::int64_t first) {
  Indexer made{.first = first};
  std::size_t axis = 0;
  for (const auto& [size, step] : extents) {
    made.axes.at(axis++) = {size, step};
    made.count = narrow(made.count * size);
  }
  return made;
}

TiledProduct::TiledProduct(Deep deep, const Products& layout, const Launcher& gpu)
    : gpu_(gpu), deep_(deep), work_(layout) {
  find_runs(work_.left, deep != Deep::neither, work_.batch[0]);
  find_runs(work_.right, deep == Deep::both, work_.batch[1]);
  // The largest tile loads the least for each product, if there are enough of them to go round.
  const bool has_many = blocks_for(tile_shapes[2]) >= 2 * std::int64_t{gpu.multiprocessors()};
  shape_ = work_.right.lines.count <= tile_shapes[0].columns ? 0 : has_many ? 2 : 1;
}

std::int64_t TiledProduct::blocks_for(const TileShape& tile) const {
  return divide_up(work_.rows.count, tile.rows) * divide_up(work_.right.lines.count, tile.columns) *
         work_.batch[0].count;
}

void TiledProduct::launch(const float* left, const float* right, float* out, bool adds,
                          const Causality& causality) const {
  Products work = work_;
  work.left.values = left;
  work.right.values = right;
  work.out = out;
  work.adds = adds;
  work.causality = causality;
  gpu_.launch(blocks_for(tile_shapes[shape_]),
              deep_ == Deep::neither ? in_tiles<Deep::neither>(work, shape_)
              : deep_ == Deep::left  ? in_tiles<Deep::left>(work, shape_)
                                     : in_tiles<Deep::both>(work, shape_));
}

}  // namespace candor::detail::cuda
