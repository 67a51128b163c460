#pragma once

#include <initializer_list>

#include "backend/cuda/launcher.h"

// Describes and launches our own products: see work/products.h.

namespace candor::detail::cuda {

/// `size` places, so far apart in memory.
struct Extent {
  std::int64_t size;
  std::int64_t step;
};

/// From up to three extents, the innermost first.
Indexer indexer(std::initializer_list<Extent> extents, std::int64_t first = 0);

/// One launch, with its shape of tile chosen.
class TiledProduct {
 public:
  /// `layout` needs only its indexers.
  TiledProduct(Deep deep, const Products& layout, const Launcher& gpu);

  void launch(const float* left, const float* right, float* out, bool adds,
              const Causality& causality) const;

 private:
  std::int64_t blocks_for(const TileShape& tile) const;

  const Launcher& gpu_;
  Deep deep_;
  Products work_;
  std::size_t shape_;
};

}  // namespace candor::detail::cuda
