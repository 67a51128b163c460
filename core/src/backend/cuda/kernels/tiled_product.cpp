#include "backend/cuda/kernels/tiled_product.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace candor::detail::cuda {

int tune_shape = -1, tune_shares = 0,
    tune_mode = std::getenv("TUNE_MODE") ? std::atoi(std::getenv("TUNE_MODE")) : 0;  // TUNE

namespace {

bool keeps_alignment(const Indexer& indexer, std::size_t first_axis = 0) {
  return indexer.first.offset % lanes == 0 &&
         std::ranges::all_of(std::span(indexer.axes).subspan(first_axis), [](const auto& axis) {
           return axis.size.size() == 1 || axis.step.offset % lanes == 0;
         });
}

void find_runs(Factor& factor, bool is_deep, const Indexer& batch) {
  const Indexer& along = is_deep ? factor.depth : factor.lines;
  const auto& [size, step] = along.axes[0];
  factor.has_runs = size.size() % lanes == 0 && step.offset == 1 && step.point == 0 &&
                    keeps_alignment(along, 1) &&
                    keeps_alignment(is_deep ? factor.lines : factor.depth) &&
                    keeps_alignment(batch);
}

template <Deep deep, std::size_t... shape>
Work in_tiles(const Products& products, std::size_t chosen, std::index_sequence<shape...>) {
  Work work;
  ((shape == chosen ? void(work.emplace<ProductsInTiles<deep, shape>>(products)) : void()), ...);
  return work;
}

}  // namespace

Indexer indexer(const std::vector<Extent>& extents, std::int64_t first, std::int64_t first_point) {
  const auto spot = [](std::int64_t offset, std::int64_t point) {
    return Spot{static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(point)};
  };
  Indexer made{.first = spot(first, first_point)};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const auto [size, step, move] = extents[axis];
    made.axes.at(axis) = {size, spot(step, move)};
    made.count = narrow(made.count * size);
  }
  return made;
}

TiledProduct::TiledProduct(Deep deep, std::span<const Product> parts,
                           const std::array<Indexer, 3>& batch, bool may_split, const Launcher& gpu)
    : gpu_(gpu), deep_(deep), part_count_(static_cast<int>(parts.size())) {
  work_.batch = batch;
  std::int64_t stages = 0;
  for (int i = 0; i < part_count_; ++i) {
    Product& part = work_.parts.at(i) = parts[i];
    find_runs(part.left, deep != Deep::neither, batch[0]);
    find_runs(part.right, deep == Deep::both, batch[1]);
    stages = std::max(stages, divide_up(part.left.depth.count, stage_depth));
  }
  // One float32 total drifts over more terms than this.
  constexpr std::int64_t most_stages = 8192 / stage_depth;
  const int fewest =
      may_split ? static_cast<int>(std::max<std::int64_t>(divide_up(stages, most_stages), 1)) : 1;
  const std::int64_t most =
      may_split ? std::clamp<std::int64_t>(stages / 2, fewest, std::max(2048, fewest)) : 1;
  double least = HUGE_VAL;
  for (std::size_t shape = 0; shape < tile_shapes.size(); ++shape) {
    for (int shares = fewest; shares <= most; shares += std::max(1, shares / 8)) {
      const double cost = cost_of(tile_shapes[shape], shares);
      if (cost >= least) continue;
      least = cost;
      shape_ = shape;
      work_.shares = shares;
    }
  }
  if (tune_shape >= 0) shape_ = tune_shape;                      // TUNE
  if (tune_shares > 0 && may_split) work_.shares = tune_shares;  // TUNE
  work_.blocks = blocks_for(tile_shapes[shape_], work_.shares);
}

Numbering<4> TiledProduct::blocks_for(const TileShape& tile, int shares) const {
  Numbering<4> blocks;
  for (const Product& part : std::span(work_.parts).first(part_count_)) {
    blocks.add(divide_up(part.rows.count, tile.rows) *
               divide_up(part.right.lines.count, tile.columns) * work_.batch[0].count * shares);
  }
  return blocks;
}

/// In cycles.
double TiledProduct::cost_of(const TileShape& tile, int shares) const {
  const Numbering<4> blocks = blocks_for(tile, shares);
  const double copies = 16.0 * (tile.rows + tile.columns) / tile.threads();
  const double stage = 128.0 * tile.own_columns * (tile.own_columns == 8 ? 1.15 : 1.3) +
                       copies * (work_.parts[0].left.has_runs ? 3 : 14) + 60;
  double longest = 0;
  double all = 0;
  double results = 0;
  for (int i = 0; i < part_count_; ++i) {
    const Product& part = work_.parts[i];
    const auto stages = divide_up(divide_up(part.left.depth.count, stage_depth), shares);
    const double own = static_cast<double>(stages) * stage + 200.0 * tile.own_columns;
    longest = std::max(longest, own);
    all += own * static_cast<double>(blocks.starts[i + 1] - blocks.starts[i]);
    results += 1.0 * part.rows.count * part.right.lines.count;
  }
  const auto count = static_cast<double>(blocks.items());
  const double turns = std::ceil(std::ceil(count / gpu_.multiprocessors()) * tile.threads() / 128);
  const double joining = shares > 1 ? 4000 + results * shares / gpu_.multiprocessors() : 0;
  return all / count * turns + 0.7 * longest + joining;
}

std::string TiledProduct::name() const {
  const TileShape& tile = tile_shapes[shape_];
  return fmt::format("{} x {} tiles", tile.rows, tile.columns) +
         (shares() > 1 ? fmt::format(" in {} shares", shares()) : "");
}

void TiledProduct::launch(const Arrays& arrays) const {
  Products work = work_;
  for (Product& part : work.parts) {
    part.left.values = arrays.left;
    part.right.values = arrays.right;
  }
  work.out = arrays.out;
  work.epilogue = arrays.epilogue;
  work.causality = arrays.causality;
  work.share_step = arrays.share_step;
  constexpr auto shapes = std::make_index_sequence<tile_shapes.size()>();
  gpu_.launch(work.blocks.items(),
              deep_ == Deep::neither ? in_tiles<Deep::neither>(work, shape_, shapes)
              : deep_ == Deep::left  ? in_tiles<Deep::left>(work, shape_, shapes)
                                     : in_tiles<Deep::both>(work, shape_, shapes));
}

}  // namespace candor::detail::cuda
