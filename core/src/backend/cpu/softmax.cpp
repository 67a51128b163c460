#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/cpu/indices.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "backend/cpu/simd/loops.h"

namespace candor::detail::cpu {
namespace {

using FourFloats [[gnu::vector_size(16)]] = float;

template <class Floats>
Floats load_floats(const float* from) {
  Floats values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

/// Calls `use(at, zero)` for fours that cover a row, of which the last may overlap the one before,
/// or for single floats if it is shorter. A compiler's loop would spend most of a short row on its
/// ends.
template <class Use>
void in_fours(std::int64_t length, Use use) {
  if (length < 4) {
    for (std::int64_t i = 0; i < length; ++i) use(i, 0.0F);
    return;
  }
  for (std::int64_t i = 0; i < length - 4; i += 4) use(i, FourFloats{});
  use(length - 4, FourFloats{});
}

/// `out` is not `row`.
template <class Function>
void map_row(const float* row, float* out, std::int64_t length, Function function) {
  in_fours(length, [&]<class Floats>(std::int64_t at, Floats /*zero*/) {
    const Floats values = function(load_floats<Floats>(row + at));
    std::memcpy(out + at, &values, sizeof values);
  });
}

/// One row of logits, with what every kernel here needs of it.
struct Row {
  std::int64_t index;
  const float* logits;
  const float* exponentials;  ///< exp(logit - largest)
  float largest;
  float total;  ///< Of the exponentials.

  float log_total() const { return std::log(total); }
};

/// Takes the exponentials of many rows in one vector loop, since one row is often only a few
/// classes.
class SoftmaxRows {
 public:
  explicit SoftmaxRows(const Value& logits)
      : classes_(logits.shape[-1]),
        count_(logits.elements() / classes_),
        group_(std::clamp<std::int64_t>(2048 / classes_, 1, count_)),
        rows_(count_, 8 * classes_) {}

  std::int64_t classes() const { return classes_; }
  std::int64_t count() const { return count_; }
  std::size_t scratch_bytes() const { return rows_.parts() * part_floats() * sizeof(float); }

  template <class Visit>
  void for_each(const Operands& io, Visit visit) const {
    rows_.run([&](int part, std::int64_t begin, std::int64_t end) {
      float* largest = reinterpret_cast<float*>(io.scratch) + part * part_floats();
      float* exponentials = largest + group_;
      if (classes_ >= long_row) {
        for (std::int64_t r = begin; r < end; ++r) {
          const float* logits = io.in(0) + r * classes_;
          const SoftmaxSums sums =
              loops().attention.exponentiate_row(logits, classes_, exponentials);
          visit(Row{r, logits, exponentials, sums.largest, sums.total});
        }
        return;
      }
      for (std::int64_t first = begin; first < end; first += group_) {
        const std::int64_t rows = std::min(group_, end - first);
        const float* logits = io.in(0) + first * classes_;
        for (std::int64_t r = 0; r < rows; ++r) {
          largest[r] = subtract_largest(logits + r * classes_, exponentials + r * classes_);
        }
        const Lane<float> lane{exponentials};
        loops().map(Function::exp, &lane, exponentials, rows * classes_);
        for (std::int64_t r = 0; r < rows; ++r) {
          const float* row = exponentials + r * classes_;
          visit(Row{first + r, logits + r * classes_, row, largest[r], total_of(row)});
        }
      }
    });
  }

 private:
  static constexpr std::int64_t long_row = 64;

  std::int64_t part_floats() const { return divide_up(group_ * (classes_ + 1), 16) * 16; }

  float subtract_largest(const float* logits, float* out) const {
    FourFloats most = FourFloats{} + logits[0];
    in_fours(classes_, [&]<class Floats>(std::int64_t at, Floats /*zero*/) {
      const FourFloats values = load_floats<Floats>(logits + at) - FourFloats{};
      most = values > most ? values : most;
    });
    const float largest = std::max({most[0], most[1], most[2], most[3]});
    map_row(logits, out, classes_, [=](auto values) { return values - largest; });
    return largest;
  }

  float total_of(const float* row) const {
    if (classes_ > 32) return loops().sum(row, classes_);
    float total = 0;
#pragma GCC unroll 4
    for (std::int64_t c = 0; c < classes_; ++c) total += row[c];
    return total;
  }

  std::int64_t classes_;
  std::int64_t count_;
  std::int64_t group_;
  Partition rows_;
};

void write_loss(const Operands& io, const Row& row, std::int64_t classes, bool sparse) {
  const float log_total = row.log_total();
  const auto surprise = [&](std::int64_t c) { return log_total - (row.logits[c] - row.largest); };
  float loss = 0;
  if (sparse) {
    loss = surprise(io.in<std::int32_t>(1)[row.index]);
  } else {
    const float* targets = io.in(1) + row.index * classes;
    // A class that is masked out with a logit of -inf must add 0, not 0 x inf.
    for (std::int64_t c = 0; c < classes; ++c) {
      loss += targets[c] != 0 ? targets[c] * surprise(c) : 0;
    }
  }
  io.out()[row.index] = loss;
}

void write_gradient(const Operands& io, const Row& row, std::int64_t classes, bool sparse,
                    float* gradient) {
  const float upstream = io.in(2)[row.index];
  float* out = gradient + row.index * classes;
  if (sparse) {
    const float scale = upstream / row.total;
    map_row(row.exponentials, out, classes, [=](auto values) { return values * scale; });
    out[io.in<std::int32_t>(1)[row.index]] -= upstream;
    return;
  }
  const float* targets = io.in(1) + row.index * classes;
  const float scale = loops().sum(targets, classes) / row.total;
  for (std::int64_t c = 0; c < classes; ++c) {
    out[c] = (row.exponentials[c] * scale - targets[c]) * upstream;
  }
}

}  // namespace

Kernel make_softmax(const Instruction& instruction) {
  const SoftmaxRows rows(instruction.inputs[0]);
  const auto run = [rows, logarithm = instruction.op == Op::log_softmax](const Operands& io) {
    const std::int64_t classes = rows.classes();
    rows.for_each(io, [&](const Row& row) {
      float* out = io.out() + row.index * classes;
      if (logarithm) {
        const float log_total = row.log_total();
        for (std::int64_t c = 0; c < classes; ++c) out[c] = row.logits[c] - row.largest - log_total;
      } else {
        map_row(row.exponentials, out, classes, [&](auto values) { return values / row.total; });
      }
    });
  };
  return {run, rows.scratch_bytes(), {0}};
}

Kernel make_cross_entropy(const Instruction& instruction) {
  const SoftmaxRows rows(instruction.inputs[0]);
  const bool sparse = instruction.inputs[1].dtype == DType::int32;
  const bool gradient = instruction.op == Op::cross_entropy_grad;
  const bool loss = !gradient || instruction.outputs.size() == 2;  // See fuse_loss_gradients.
  const auto run = [=](const Operands& io) {
    if (sparse) {
      check_indices({io.in<std::int32_t>(1), static_cast<std::size_t>(rows.count())},
                    rows.classes());
    }
    rows.for_each(io, [&](const Row& row) {
      if (loss) write_loss(io, row, rows.classes(), sparse);
      if (gradient) write_gradient(io, row, rows.classes(), sparse, io.out(loss ? 1 : 0));
    });
  };
  return {run, rows.scratch_bytes(),
          gradient ? std::vector<std::size_t>{0} : std::vector<std::size_t>{}};
}

}  // namespace candor::detail::cpu
