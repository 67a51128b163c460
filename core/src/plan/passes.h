#pragma once

#include "plan/program.h"

namespace candor::detail {

/// The sides that a back end's matmul can broadcast.
enum class Broadcasts {
  one_matrix,  ///< Only a side that is a single matrix.
  any,
};

/// Lets a matmul read transposed and broadcast sides where they lie, and write its result
/// transposed, in place of the copies around it. It must come before fuse_neighbours.
void fuse_transposes(Program& program, Broadcasts broadcasts);

/// Makes one instruction of a network of narrow layers on many rows: see RowBlocks. It must come
/// after fuse_transposes, and before the passes that give instructions more inputs.
void fuse_row_blocks(Program& program);

/// Lets 3x3 convolutions, and their gradients, do without the doubled image before them: see Fused.
void fuse_upsampling(Program& program);

/// Folds biases, residual adds and ReLUs into the products and batch norms beside them: see Fused.
void fuse_neighbours(Program& program);

/// Merges chains of Op::map into one Formula each, so that what lies between never reaches memory.
void fuse_elementwise(Program& program);

/// Takes large tensors through reductions and the element-wise work around them, a block of rows at
/// a time: see RowBlocks. It must come after fuse_elementwise.
void fuse_reductions(Program& program);

/// Lets a cross-entropy's gradient give the loss too, as its first result, from one softmax.
void fuse_loss_gradients(Program& program);

/// Feeds the gradient of a few rows of a table to its update without the zeros between: see Fused.
void fuse_sparse_gradients(Program& program);

/// Numbers the buckets, moves early sends up, and leaves the replica its `slice` of each update.
void schedule_collectives(Program& program, Slice slice);

}  // namespace candor::detail
