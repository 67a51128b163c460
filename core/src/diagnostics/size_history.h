#pragma once

#include <cstdint>
#include <string>

#include "candor/tensor.h"

namespace candor::detail {

/// How an image tensor came by its height and width.
struct SizeHistory {
  /// As in "height and width go 25 -> 13 -> 26; 'conv2d' (a.cpp:7) rounds 25 up to 13".
  /// Empty if the size never changed.
  std::string text;
  /// If a stride had to round, what the first sides must be a multiple of to avoid it; otherwise 0.
  std::int64_t safe_multiple = 0;
};

SizeHistory size_history(const Tensor& images);

}  // namespace candor::detail
