#include "running_mean.h"

#include <utility>

#include "candor/ops.h"
#include "ops/internal.h"
#include "targets.h"
#include "tensor_data.h"

namespace candor::detail {

void RunningMean::add(const Tensor& values, const Tensor& sample_weight) {
  const Tensor weight =
      sample_weight.defined() ? sum(weighted(ones(values.shape()), sample_weight)) : Tensor();
  push({sum(weighted(to_float(values), sample_weight)), 1, weight,
        static_cast<double>(values.shape().elements())});
}

void RunningMean::add_mean(const Tensor& mean, double count) { push({mean, count, {}, count}); }

void RunningMean::push(Batch batch) {
  // In a loop that ends no steps, this is what keeps the graphs from piling up.
  constexpr std::size_t most_waiting = 4;
  if (!waiting_.empty() &&
      (waiting_.size() == most_waiting || is_computed(waiting_.back().total))) {
    settle();
  }
  waiting_.push_back(std::move(batch));
}

void RunningMean::settle() {
  for (const Batch& batch : std::exchange(waiting_, {})) {
    if (batch.weight.defined()) materialize(Tensors{batch.total, batch.weight});
    total_ += batch.total.item<double>() * batch.scale;
    weight_ += batch.weight.defined() ? batch.weight.item<double>() : batch.count;
  }
}

double RunningMean::value() {
  settle();
  return weight_ == 0 ? 0 : total_ / weight_;
}

}  // namespace candor::detail
