#pragma once

#include "backend/cuda/work/block.h"

namespace candor::detail::cuda {

/// Lays the items of several parts end to end.
template <int most>
struct Numbering {
  static constexpr int capacity = most;

  struct Place {
    int part;
    std::int64_t item;
  };

  int parts = 0;
  std::array<std::int64_t, capacity + 1> starts{};

  std::int64_t items() const { return starts[parts]; }

  /// Returns the new part's number.
  int add(std::int64_t count) {
    starts[parts + 1] = starts[parts] + count;
    return parts++;
  }

  CANDOR_EVERYWHERE Place find(std::int64_t item) const {
    int low = 0;
    for (int high = parts; high - low > 1;) {
      const int middle = (low + high) / 2;
      (starts[middle] <= item ? low : high) = middle;
    }
    return {low, item - starts[low]};
  }
};

/// Many small pieces of work in one launch.
template <class Part, int capacity>
struct Several {
  Numbering<capacity> numbering;
  std::array<Part, capacity> parts{};

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const auto place = numbering.find(item);
    parts[place.part](place.item);
  }
};

}  // namespace candor::detail::cuda
