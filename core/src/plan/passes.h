#pragma once

#include "plan/program.h"

namespace candor::detail {

/// Folds biases, residual adds and ReLUs into the products and batch norms beside them: see Fused.
void fuse_neighbours(Program& program);

/// Merges chains of Op::map into one Formula each, so that what lies between never reaches memory.
void fuse_elementwise(Program& program);

}  // namespace candor::detail
