#pragma once

#include "backend/math/indexing.h"
#include "plan/kernel.h"

// One maker for each family of ops. None is given an instruction whose outputs are all empty.

namespace candor::detail::cpu {

Kernel make_kernel(const Instruction& instruction);

/// A map or an update on one thread, for whoever shares its elements out.
struct FormulaRun {
  std::function<void(const Operands&, std::int64_t begin, std::int64_t end)> run;
  std::size_t scratch_bytes = 0;
};
FormulaRun make_formula_run(const Instruction& instruction);

Kernel make_map(const Instruction& instruction);
Kernel make_all_finite(const Instruction& instruction);
Kernel make_unit_range(const Instruction& instruction);
Kernel make_iota(const Instruction& instruction);
Kernel make_random(const Instruction& instruction);
Kernel make_strided_copy(const Instruction& instruction);  // strided_read, strided_write
Kernel make_concat(const Instruction& instruction);        // and split
Kernel make_gather(const Instruction& instruction);
Kernel make_scatter_add(const Instruction& instruction);
Kernel make_reduce(const Instruction& instruction);
Kernel make_matmul(const Instruction& instruction);
Kernel make_softmax(const Instruction& instruction);        // and log_softmax
Kernel make_cross_entropy(const Instruction& instruction);  // and its gradient
Kernel make_convolution(const Instruction& instruction);    // and both gradients
Kernel make_pooling(const Instruction& instruction);        // pool, unpool
Kernel make_moments(const Instruction& instruction);
Kernel make_batch_norm(const Instruction& instruction);
Kernel make_batch_norm_sums(const Instruction& instruction);
Kernel make_batch_norm_grad(const Instruction& instruction);
Kernel make_recurrence(const Instruction& instruction);
Kernel make_recurrence_grad(const Instruction& instruction);
Kernel make_row_norm(const Instruction& instruction);
Kernel make_row_norm_grad(const Instruction& instruction);
Kernel make_attention(const Instruction& instruction);
Kernel make_attention_grad(const Instruction& instruction);
Kernel make_row_blocks(const Instruction& instruction);
Kernel make_send(const Instruction& instruction);
Kernel make_await(const Instruction& instruction);
Kernel make_receive(const Instruction& instruction);

}  // namespace candor::detail::cpu
