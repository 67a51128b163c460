#pragma once

// PyTorch flattens an image one channel after another, and Candor one pixel after another. So the
// weights that meet flattened features, before or after the image, hold them in another order.

#include <cstdint>
#include <map>
#include <vector>

#include "candor/model.h"

namespace candor::detail {

struct Reordering {
  int axis;
  std::vector<int> places;  ///< Where PyTorch has each entry of that axis.
};

/// By the variables' ids.
using Reorderings = std::map<std::uint64_t, std::vector<Reordering>>;

Reorderings find_reorderings(const Model& model);

}  // namespace candor::detail
