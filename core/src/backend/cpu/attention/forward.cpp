#include <array>

#include "backend/cpu/attention/heads.h"
#include "backend/cpu/kernels.h"

namespace candor::detail::cpu {
namespace {

class AttentionForward {
 public:
  AttentionForward(const AttentionShape& shape, ScratchParts& scratch)
      : shape_(shape),
        scorer_(shape, scratch),
        values_(scratch.rows(shape.keys, shape.value_depth)),
        totals_(scratch.rows(ScoreTile::most_rows, shape.value_depth)) {}

  void run(const Operands& io, std::int64_t task) {
    values_.fill(shape_.rows_of(io.in(2), shape_.value_depth, task), scorer_.start_task(io, task));
    shape_.for_each_block(task, [&](const QueryBlock& block) { attend(io, block); });
  }

 private:
  void attend(const Operands& io, const QueryBlock& block) {
    SoftmaxSums* sums = io.out<SoftmaxSums>(1) + shape_.score_row(block);
    std::fill_n(sums, block.count, SoftmaxSums{hidden_score, 0});
    std::fill_n(totals_.data, block.count * totals_.step, 0.0F);
    scorer_.for_each_tile(block, [&](const ScoreTile& tile, std::int64_t first_key,
                                     const float* keeps) {
      loops().attention.add_scores(tile, sums, factors_.data());
      for (std::int64_t r = 0; keeps != nullptr && r < tile.rows; ++r) {
        const std::array<Lane<float>, 2> sides{{{tile.row(r)}, {keeps + r * ScoreTile::row_step}}};
        loops().map(Function::multiply, sides.data(), tile.row(r), tile.columns);
      }
      if (first_key > 0) scale_totals(block.count, totals_.data, totals_.step);
      loops().products.multiply_matrices({tile.rows, shape_.value_depth, tile.columns, tile.data,
                                          ScoreTile::row_step, 1, values_.from(first_key),
                                          totals_.data, totals_.step, true});
    });
    for (std::int64_t r = 0; r < block.count; ++r) {
      factors_[r] = sums[r].total == 0 ? 0 : 1 / sums[r].total;
    }
    const HeadRows result = shape_.rows_of(io.out(), shape_.value_depth, block);
    scale_totals(block.count, result.data, result.step);
  }

  void scale_totals(std::int64_t rows, float* to, std::int64_t to_step) const {
    loops().attention.scale_rows(
        {rows, shape_.value_depth, totals_.data, totals_.step, to, to_step}, factors_.data());
  }

  const AttentionShape& shape_;
  Scorer scorer_;
  PackedRows values_;
  PackedRows totals_;  ///< The weighted sums of the values so far.
  std::array<float, ScoreTile::most_rows> factors_{};
};

}  // namespace

Kernel make_attention(const Instruction& instruction) {
  const AttentionShape shape(instruction);
  ScratchParts counted;
  const AttentionForward layout(shape, counted);
  const auto run = [shape, part_bytes = counted.bytes()](const Operands& io) {
    shape.team.share_out(shape.tasks(), [&](Task task) {
      ScratchParts scratch(io.scratch + task.part * part_bytes);
      AttentionForward(shape, scratch).run(io, task.number);
    });
  };
  return {run, shape.team.parts() * counted.bytes()};
}

}  // namespace candor::detail::cpu
