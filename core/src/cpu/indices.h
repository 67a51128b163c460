#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "diagnostics/report.h"
#include "plan/backend.h"

namespace candor::detail::cpu {

/// Throws a Fault unless every one of `indices` is from 0 to size - 1.
inline void check_indices(std::span<const std::int32_t> indices, std::int64_t size) {
  const auto bad =
      std::ranges::find_if(indices, [=](std::int32_t index) { return index < 0 || index >= size; });
  if (bad == indices.end()) return;
  throw Fault{
      {.code = "index-range",
       .message = fmt::format("the index or label {} at position {} is outside 0..{}", *bad,
                              bad - indices.begin(), size - 1),
       .fix = fmt::format("number them from 0, or give the axis more than {} entries", size)}};
}

}  // namespace candor::detail::cpu
