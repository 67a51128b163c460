#pragma once

#include <span>
#include <vector>

#include "backend/cuda/launcher.h"

// Describes and launches our own products: see work/products.h.

namespace candor::detail::cuda {

/// `size` places, so far apart in memory and in a Frame.
struct Extent {
  std::int64_t size;
  std::int64_t step;
  std::int64_t move = 0;
};

/// From up to four extents, the innermost first.
Indexer indexer(const std::vector<Extent>& extents, std::int64_t first = 0,
                std::int64_t first_point = 0);

/// One launch, with its shape of tile chosen.
class TiledProduct {
 public:
  /// All `parts` have the same columns. It splits their terms only if `may_split`.
  TiledProduct(Deep deep, std::span<const Product> parts, const std::array<Indexer, 3>& batch,
               bool may_split, const Launcher& gpu);

  /// The number of copies of the result that it writes, which then have to be added up.
  int shares() const { return work_.shares; }
  std::string name() const;

  struct Arrays {
    const float* left;
    const float* right;
    float* out;
    Epilogue epilogue{};
    Causality causality{};
    std::int64_t share_step = 0;
  };
  void launch(const Arrays& arrays) const;

 private:
  Numbering<4> blocks_for(const TileShape& tile, int shares) const;
  double cost_of(const TileShape& tile, int shares) const;

  const Launcher& gpu_;
  Deep deep_;
  int part_count_;
  std::size_t shape_ = 0;
  Products work_;
};

}  // namespace candor::detail::cuda
