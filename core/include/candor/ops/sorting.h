#pragma once

#include <cstdint>

#include "candor/tensor.h"

// Equal values keep their order, and NaN counts as the largest. These run on the CPU.

namespace candor {

struct SortOptions {
  bool descending = false;
};

/// The values in order along `axis`. The gradient of each goes to where it came from.
Tensor sort(const Tensor& x, int axis = -1, SortOptions options = {},
            Location where = Location::current());

/// The int32 positions that those values have in `x`.
Tensor argsort(const Tensor& x, int axis = -1, SortOptions options = {},
               Location where = Location::current());

/// The largest values, and their positions along the last axis. Both are (..., k).
struct TopK {
  Tensor values;
  Tensor indices;  ///< int32.
};

/// The `k` largest values of the last axis, the largest first: (..., n) gives (..., k).
TopK top_k(const Tensor& x, std::int64_t k, Location where = Location::current());

}  // namespace candor
