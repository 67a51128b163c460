#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/report.h"
#include "candor/ops.h"
#include "ops/backward.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"
#include "runtime/evaluate.h"

namespace candor {

using namespace detail;

namespace {

Tensor sum_of_row(const Tensor& x) { return sum(x, -1, {.keepdims = true}); }

void softmax_vjp(Backward& b) {
  const Tensor y = b.output();
  b.give(0, [&] { return y * (b.upstream() - sum_of_row(b.upstream() * y)); });
}

void log_softmax_vjp(Backward& b) {
  b.give(0, [&] { return b.upstream() - exp(b.output()) * sum_of_row(b.upstream()); });
}

/// A row of logits, as the log of its softmax.
template <class T>
class LogSoftmaxRow {
 public:
  LogSoftmaxRow(const Array& logits, std::int64_t row)
      : x_(logits.as<T>() + row * logits.shape[-1], logits.shape[-1]),
        largest_(std::ranges::max(x_)) {
    T total = 0;
    for (const T logit : x_) total += std::exp(logit - largest_);
    log_total_ = std::log(total);
  }

  T operator[](std::int64_t c) const { return x_[c] - largest_ - log_total_; }

 private:
  std::span<const T> x_;
  T largest_;
  T log_total_;
};

/// Calls `visit(row, log_p, out)` for each row of the first input.
template <class Visit>
void for_each_row(const KernelArguments& io, Visit visit) {
  const Array& logits = io.inputs[0];
  visit_real(logits.dtype, [&]<class T>(T) {
    for (std::int64_t row = 0; row < logits.shape.without(-1).elements(); ++row) {
      visit(row, LogSoftmaxRow<T>(logits, row), io.outputs[0].as<T>());
    }
  });
}

template <bool logarithm>
void softmax_reference(const KernelArguments& io) {
  const std::int64_t classes = io.inputs[0].shape[-1];
  for_each_row(io, [&](std::int64_t row, const auto& log_p, auto* out) {
    for (std::int64_t c = 0; c < classes; ++c) {
      out[row * classes + c] = logarithm ? log_p[c] : std::exp(log_p[c]);
    }
  });
}

constexpr Primitive softmax_primitive{
    .op = Op::softmax,
    .vjp = softmax_vjp,
    .reference = softmax_reference<false>,
    .call = [](const Node&) { return std::optional(Call{"softmax"}); },
    .mask = mask_of_rows};
constexpr Primitive log_softmax_primitive{
    .op = Op::log_softmax,
    .vjp = log_softmax_vjp,
    .reference = softmax_reference<true>,
    .call = [](const Node&) { return std::optional(Call{"log_softmax"}); },
    .mask = mask_of_rows};

/// Applies a primitive that works on the last axis to any axis.
Tensor along(const Primitive& primitive, const Tensor& x, int axis) {
  const int position = axis_in(x.shape(), axis);
  const auto along_last = [&](const Tensor& rows) {
    return record(primitive, nodes_of(rows), rows.shape(), rows.dtype());
  };
  if (position == x.rank() - 1) return along_last(to_float(x));
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[position], order.back());
  return transpose(along_last(transpose(to_float(x), order)), order);
}

Tensor dense_targets(const Tensor& logits, const Tensor& targets) {
  return targets.rank() == logits.rank() ? targets : one_hot(targets, logits.shape()[-1]);
}

void cross_entropy_grad_vjp(Backward& b) {
  b.differentiate([](const Tensors& in) {
    const Tensor targets = dense_targets(in[0], in[1]);
    return (softmax(in[0]) * sum_of_row(targets) - targets) * expand_dims(in[2], -1);
  });
}

constexpr Primitive cross_entropy_grad{Op::cross_entropy_grad, cross_entropy_grad_vjp};

void cross_entropy_vjp(Backward& b) {
  b.give(0, [&] {
    return record(cross_entropy_grad, nodes_of(b.input(0), b.input(1), b.upstream()),
                  b.input_shape(0), DType::float32);
  });
  b.give(1, [&] { return -log_softmax(b.input(0)) * expand_dims(b.upstream(), -1); });
}

constexpr Primitive cross_entropy{
    .op = Op::cross_entropy,
    .vjp = cross_entropy_vjp,
    .call = [](const Node&) { return std::optional(Call{"softmax_cross_entropy"}); },
    .mask = mask_of_rows};

}  // namespace

Tensor softmax(const Tensor& x, int axis, Location where) {
  const OpScope scope("softmax", where);
  return along(softmax_primitive, x, axis);
}

Tensor log_softmax(const Tensor& x, int axis, Location where) {
  const OpScope scope("log_softmax", where);
  return along(log_softmax_primitive, x, axis);
}

Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& targets, Location where) {
  const OpScope scope("softmax_cross_entropy", where);
  const Shape rows = logits.shape().without(-1);
  const bool dense = shapes_agree(targets.shape(), logits.shape());
  if (!dense && !shapes_agree(targets.shape(), rows)) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("the logits are {}, but the targets are {}", logits.shape(),
                                 targets.shape()),
          .fix = fmt::format("give probabilities of shape {}, or class numbers of shape {}",
                             logits.shape(), rows)});
  }
  if (logits.shape()[-1] == 0) reject_argument("the number of classes", "above 0", 0);
  const Tensor labels = dense ? to_float(targets) : to_indices(targets, "class numbers");
  if (!optimizing() || real_dtype_of(logits, labels) == DType::float64) {
    const Tensor weights = dense_targets(logits, labels);
    const Tensor log_p = log_softmax(cast(logits, real_dtype_of(logits, labels)));
    // A class that is masked out with a logit of -inf must add 0, not 0 x inf.
    const Tensor masked = logical_and(weights == 0, log_p < std::numeric_limits<float>::lowest());
    return -sum(weights * candor::where(masked, 0.0F, log_p), -1);
  }
  return record(cross_entropy, nodes_of(to_float(logits), labels), rows, DType::float32);
}

}  // namespace candor
