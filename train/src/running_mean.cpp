#include "running_mean.h"

#include <utility>

#include "candor/ops.h"
#include "diagnostics/report.h"
#include "ops/internal.h"
#include "replica/replica.h"
#include "step.h"
#include "tensor_data.h"

namespace candor::detail {

RunningMean::RunningMean(std::string name)
    : tally_(std::make_shared<Tally>(Tally{std::move(name)})) {
  move_to(current_mirror());
}

void RunningMean::move_to(std::shared_ptr<Mirror> mirror) {
  if (mirror == mirror_) return;
  mirror_ = std::move(mirror);
  tally_ = std::make_shared<Tally>(*tally_);  // Which takes it off the old scope's list.
  if (mirror_ != nullptr) mirror_->add(tally_);
}

void RunningMean::Sums::add_to(std::array<double, 2>& tally) const {
  if (weight.defined()) materialize(Tensors{total, weight});
  tally[0] += total.item<double>() * scale;
  tally[1] += weight.defined() ? weight.item<double>() : count;
}

void RunningMean::add(const Tensor& values, const Tensor& sample_weight) {
  const Tensor weight =
      sample_weight.defined() ? sum(weighted(ones(values.shape()), sample_weight)) : Tensor();
  push({sum(weighted(to_float(values), sample_weight)), 1, weight,
        static_cast<double>(values.shape().elements())});
}

void RunningMean::add_mean(const Tensor& mean, std::int64_t rows) {
  if (rows > 0) add_total(mean, static_cast<double>(rows), static_cast<double>(rows));
}

void RunningMean::add_total(const Tensor& total, double scale, double count) {
  push({total, scale, {}, count});
}

void RunningMean::push(Sums sums) {
  if (current_replica == nullptr) {
    // In a loop that ends no steps, this is what keeps the graphs from piling up.
    constexpr std::size_t most_waiting = 4;
    if (!waiting_.empty() &&
        (waiting_.size() == most_waiting || is_computed(waiting_.back().total))) {
      settle();
    }
    waiting_.push_back(std::move(sums));
    return;
  }
  const Mirror* running = current_replica->mirror;
  if (running != nullptr && running != mirror_.get()) {
    fail(outside_scope(fmt::format("the metric '{}'", tally_->name), {}, mirror_.get(), *running));
  }
  sums.replica = current_replica->id;
  auto staged = std::make_shared<const Sums>(std::move(sums));
  std::erase_if(staged_, [](const auto& entry) { return entry.expired(); });
  staged_.push_back(staged);
  const bool others_add_too = running != nullptr && running->spans_processes();
  Step::current().on_commit(this, [staged, tally = tally_, others_add_too] {
    staged->add_to(others_add_too ? tally->fresh : tally->shared);
  });
}

void RunningMean::settle() {
  for (const Sums& sums : std::exchange(waiting_, {})) sums.add_to(tally_->shared);
}

double RunningMean::value() {
  settle();
  std::array<double, 2> sums = tally_->shared;
  for (const std::weak_ptr<const Sums>& entry : std::vector(staged_)) {
    const std::shared_ptr<const Sums> staged = entry.lock();
    if (staged != nullptr && staged->replica == Context().replica_id()) staged->add_to(sums);
  }
  return sums[1] == 0 ? 0 : sums[0] / sums[1];
}

void RunningMean::reset() {
  waiting_.clear();
  tally_->shared = {};
}

}  // namespace candor::detail
