#pragma once

#include "plan/program.h"

namespace candor::detail {

/// Lets 3x3 convolutions, and their gradients, do without the doubled image before them: see Fused.
void fuse_upsampling(Program& program);

/// Folds biases, residual adds and ReLUs into the products and batch norms beside them: see Fused.
void fuse_neighbours(Program& program);

/// Merges chains of Op::map into one Formula each, so that what lies between never reaches memory.
void fuse_elementwise(Program& program);

/// Numbers the buckets, moves early sends up, and leaves the replica its `slice` of each update.
void schedule_collectives(Program& program, Slice slice);

}  // namespace candor::detail
