#pragma once

#include <vector>

#include "candor/training_options.h"

namespace candor::detail {

/// What compile was given.
struct Compiled {
  CompileOptions options;

  const Loss& loss_for(std::size_t output) const {
    return options.loss.each[options.loss.each.size() == 1 ? 0 : output];
  }
};

}  // namespace candor::detail
