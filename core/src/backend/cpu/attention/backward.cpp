#include <array>

#include "backend/cpu/attention/heads.h"
#include "backend/cpu/kernels.h"

namespace candor::detail::cpu {
namespace {

/// One task's part of the gradients of its key head.
struct KeyGradients {
  KeyGradients(const AttentionShape& shape, ScratchParts& scratch)
      : key(scratch.rows(shape.keys, shape.depth)),
        value(scratch.rows(shape.keys, shape.value_depth)) {}

  PackedRows key;
  PackedRows value;
};

/// Works each tile's weights out again, from the sums that the forward pass kept.
class AttentionBackward {
 public:
  AttentionBackward(const AttentionShape& shape, ScratchParts& scratch)
      : shape_(shape),
        scorer_(shape, scratch),
        keys_(scratch.rows(shape.keys, shape.depth)),
        values_(scratch.columns(shape.keys, shape.value_depth)),
        upstream_(scratch.rows(ScoreTile::most_rows, shape.value_depth)),
        query_gradient_(scratch.rows(ScoreTile::most_rows, shape.depth)),
        score_gradient_(scratch.tile()) {}

  void run(const Operands& io, std::int64_t task, const KeyGradients& totals) {
    const std::int64_t seen = scorer_.start_task(io, task);
    keys_.fill(shape_.rows_of(io.in(1), shape_.depth, task), seen);
    values_.fill(shape_.rows_of(io.in(2), shape_.value_depth, task), seen);
    std::fill_n(totals.key.data, shape_.keys * totals.key.step, 0.0F);
    std::fill_n(totals.value.data, shape_.keys * totals.value.step, 0.0F);
    shape_.for_each_block(task, [&](const QueryBlock& block) { pull_back(io, block, totals); });
  }

 private:
  void pull_back(const Operands& io, const QueryBlock& block, const KeyGradients& totals) {
    const std::size_t results_at = shape_.settings.input_count();
    const HeadRows result = shape_.rows_of(io.in(results_at), shape_.value_depth, block);
    const SoftmaxSums* sums = io.in<SoftmaxSums>(results_at + 1) + shape_.score_row(block);
    upstream_.fill(shape_.rows_of(io.in(results_at + 2), shape_.value_depth, block), block.count);
    std::array<float, ScoreTile::most_rows> for_each_row;
    for (std::int64_t r = 0; r < block.count; ++r) {
      loops().products.dot_rows(result.row(r), 1, result.depth, upstream_.from(r).data,
                                &for_each_row[r]);
    }
    std::fill_n(query_gradient_.data, block.count * query_gradient_.step, 0.0F);
    scorer_.for_each_tile(
        block, [&](const ScoreTile& tile, std::int64_t first_key, const float* keeps) {
          loops().attention.weigh_scores(tile, sums);
          loops().products.multiply_matrices(
              {tile.rows, tile.columns, shape_.value_depth, upstream_.data, upstream_.step, 1,
               values_.from(first_key), score_gradient_, ScoreTile::row_step, false});
          loops().attention.score_gradients(tile, score_gradient_, keeps, for_each_row.data());
          const ScoreTile gradient{score_gradient_, tile.rows, tile.columns};
          add_transposed(tile, upstream_, shape_.value_depth, totals.value, first_key);
          add_transposed(gradient, scorer_.queries(), shape_.depth, totals.key, first_key);
          loops().products.multiply_matrices({tile.rows, shape_.depth, tile.columns, gradient.data,
                                              ScoreTile::row_step, 1, keys_.from(first_key),
                                              query_gradient_.data, query_gradient_.step, true});
        });
    for_each_row.fill(static_cast<float>(shape_.settings.scale));
    const HeadRows out = shape_.rows_of(io.out(), shape_.depth, block);
    loops().attention.scale_rows(
        {block.count, out.depth, query_gradient_.data, query_gradient_.step, out.data, out.step},
        for_each_row.data());
  }

  /// Adds the tile's transpose times `right` to the rows of its keys.
  static void add_transposed(const ScoreTile& tile, const PackedRows& right, std::int64_t width,
                             const PackedRows& totals, std::int64_t first_key) {
    loops().products.multiply_matrices({tile.columns, width, tile.rows, tile.data, 1,
                                        ScoreTile::row_step, right.from(0),
                                        totals.data + first_key * totals.step, totals.step, true});
  }

  const AttentionShape& shape_;
  Scorer scorer_;
  PackedRows keys_;
  PackedColumns values_;
  PackedRows upstream_;
  PackedRows query_gradient_;
  float* score_gradient_;
};

/// Writes the sum of a key head's shares, which lie `share_step` floats apart.
void write_shares(const AttentionShape& shape, const PackedRows& first, std::int64_t share_step,
                  HeadRows<float> out) {
  for (std::int64_t share = 1; share < shape.shares; ++share) {
    const std::array<Lane<float>, 2> sides{{{first.data}, {first.data + share * share_step}}};
    loops().map(Function::add, sides.data(), first.data, shape.keys * first.step);
  }
  loops().products.copy_rows({shape.keys, out.depth, first.data, first.step, out.data, out.step});
}

}  // namespace

Kernel make_attention_grad(const Instruction& instruction) {
  const AttentionShape shape(instruction);
  ScratchParts own;
  const AttentionBackward own_layout(shape, own);
  ScratchParts kept;
  const KeyGradients kept_layout(shape, kept);
  // A task that has a key head to itself writes its gradients at once, so its thread can reuse
  // their memory.
  const bool is_shared = shape.shares > 1;
  const auto run = [=, own_bytes = own.bytes(), kept_bytes = kept.bytes()](const Operands& io) {
    const auto totals_at = [&](std::int64_t place) {
      ScratchParts scratch(io.scratch + shape.team.parts() * own_bytes + place * kept_bytes);
      return KeyGradients(shape, scratch);
    };
    const auto write = [&](std::int64_t task, const KeyGradients& totals) {
      const auto step = static_cast<std::int64_t>(kept_bytes / sizeof(float));
      write_shares(shape, totals.key, step, shape.rows_of(io.out(1), shape.depth, task));
      write_shares(shape, totals.value, step, shape.rows_of(io.out(2), shape.value_depth, task));
    };
    shape.team.share_out(shape.tasks(), [&](Task task) {
      ScratchParts scratch(io.scratch + task.part * own_bytes);
      const KeyGradients totals = totals_at(is_shared ? task.number : task.part);
      AttentionBackward(shape, scratch).run(io, task.number, totals);
      if (!is_shared) write(task.number, totals);
    });
    if (!is_shared) return;
    shape.team.share_out(shape.tasks() / shape.shares, [&](Task head) {
      write(head.number * shape.shares, totals_at(head.number * shape.shares));
    });
  };
  const std::int64_t places = is_shared ? shape.tasks() : shape.team.parts();
  return {run, shape.team.parts() * own.bytes() + places * kept.bytes()};
}

}  // namespace candor::detail::cpu
