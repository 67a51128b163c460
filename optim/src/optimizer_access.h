#pragma once

#include <memory>

#include "candor/optimizers.h"

namespace candor::detail {

class Mirror;

struct OptimizerAccess {
  /// Treats the optimizer as if it had been made in this scope.
  static void move_to(const Optimizer& optimizer, std::shared_ptr<Mirror> mirror);
};

}  // namespace candor::detail
