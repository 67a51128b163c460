#include "backend/cpu/batched_products.h"

#include "backend/cpu/conv/blocks.h"

namespace candor::detail::cpu {
namespace {

class BatchedProducts {
 public:
  explicit BatchedProducts(const ProductBatch& batch)
      : batch_(batch),
        p_(batch.product),
        loops_(&product_loops(p_.n)),
        threads_(threads_for(batch.count * p_.m * p_.k * round_up(p_.n, loops_->lanes))),
        packed_(*loops_, std::min(p_.k, side), std::min(p_.n, side)),
        across_(divide_up(p_.n, side)),
        down_(std::clamp<std::int64_t>(divide_up(4 * (threads_.parts() - 1), batch.count * across_),
                                       1, divide_up(p_.m, whole_rows))),
        each_(std::max<std::int64_t>(1, batch.count / (16 * threads_.parts()))),
        reads_in_place_(!p_.transpose_b && p_.n % loops_->lanes == 0 &&
                        (p_.n <= loops_->panel_width || p_.m < 4)) {}

  std::size_t scratch_bytes() const { return threads_.parts() * thread_floats() * sizeof(float); }

  void operator()(const Operands& io) const {
    threads_.share_out(divide_up(batch_.count, each_) * across_ * down_, [&](Task task) {
      const Range rows = Range{0, p_.m}.share(task.number % down_, down_, whole_rows);
      const std::int64_t column = task.number / down_ % across_ * side;
      const std::int64_t first = task.number / down_ / across_ * each_;
      for (std::int64_t i = first; i < std::min(first + each_, batch_.count); ++i) {
        multiply(io, i, rows, {column, std::min(column + side, p_.n)},
                 reinterpret_cast<float*>(io.scratch) + task.part * thread_floats());
      }
    });
  }

 private:
  static constexpr std::int64_t side = 256;

  bool is_long() const { return p_.k > most_unblocked_terms; }
  /// The packed right side, and then for a long product the sums of one block of its terms.
  std::int64_t thread_floats() const {
    return packed_.floats + (is_long() ? round_up(p_.m * std::min(p_.n, side), cache_line) : 0);
  }

  Panels right_side(const float* b, Range terms, Range columns, float* scratch) const {
    if (reads_in_place_) return {b + terms.begin * p_.n + columns.begin, p_.n, loops_->panel_width};
    packed_.for_each(columns, scratch, [&](Range panel, float* to) {
      if (p_.transpose_b) {
        loops_->transpose_rows({panel.size(), terms.size(), b + panel.begin * p_.k + terms.begin,
                                p_.k, to, packed_.width});
      } else {
        loops_->copy_rows({terms.size(), panel.size(), b + terms.begin * p_.n + panel.begin, p_.n,
                           to, packed_.width});
      }
    });
    return packed_.at(scratch);
  }

  void multiply(const Operands& io, std::int64_t i, Range rows, Range columns,
                float* scratch) const {
    const std::int64_t row_step = p_.transpose_a ? 1 : p_.k;
    const std::int64_t depth_step = p_.transpose_a ? p_.m : 1;
    const auto sum = [&](Range all, float* to, std::int64_t to_step) {
      all.in_blocks(side, [&](Range terms) {
        loops_->multiply_matrices(
            {.rows = rows.size(),
             .columns = columns.size(),
             .depth = terms.size(),
             .left = io.in(0) + batch_.a(i) + rows.begin * row_step + terms.begin * depth_step,
             .left_row_step = row_step,
             .left_depth_step = depth_step,
             .right = right_side(io.in(1) + batch_.b(i), terms, columns, scratch),
             .result = to,
             .result_row_step = to_step,
             .accumulate = terms.begin > all.begin});
      });
    };
    float* result = io.out() + (i * p_.m + rows.begin) * p_.n + columns.begin;
    float* spare = scratch + packed_.floats;
    Range{0, p_.k}.in_blocks(most_unblocked_terms, [&](Range terms) {
      if (terms.begin == 0) return sum(terms, result, p_.n);
      sum(terms, spare, columns.size());
      for (std::int64_t row = 0; row < rows.size(); ++row) {
        for (std::int64_t column = 0; column < columns.size(); ++column) {
          result[row * p_.n + column] += spare[row * columns.size() + column];
        }
      }
    });
  }

  ProductBatch batch_;
  Product p_;
  const ProductLoops* loops_;
  Partition threads_;
  PanelLayout packed_;
  std::int64_t across_;  ///< The blocks of one result.
  std::int64_t down_;
  std::int64_t each_;  ///< The products in one task.
  bool reads_in_place_;
};

}  // namespace

Kernel make_batched_products(const ProductBatch& batch) {
  const BatchedProducts products(batch);
  return {products, products.scratch_bytes(), {}, "batched"};
}

}  // namespace candor::detail::cpu
