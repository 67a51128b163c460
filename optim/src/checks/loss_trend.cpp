#include "checks/loss_trend.h"

#include <algorithm>
#include <cmath>

namespace candor::detail {
namespace {

constexpr std::size_t losses_kept = 5;
constexpr std::int64_t examples_for_a_start = 16;

}  // namespace

void LossTrend::add(float loss, std::int64_t rows) {
  if (evidence_ < examples_for_a_start) {
    start_ = std::max<double>(start_, std::abs(loss));
    evidence_ += rows > 0 ? rows : examples_for_a_start / 2;
  }
  if (latest_.size() == losses_kept) latest_.erase(latest_.begin());
  latest_.push_back(loss);
}

void LossTrend::check(double learning_rate, Findings& findings) const {
  if (latest_.size() < losses_kept) return;
  // Sorted data can raise a loss far, but only gradually. A runaway swings or compounds.
  bool is_violent = false;
  bool compounds = true;
  for (std::size_t i = 1; i < latest_.size(); ++i) {
    compounds = compounds && latest_[i] > 1.6F * latest_[i - 1];
    is_violent = is_violent || latest_[i] < latest_[i - 1] / 1.3F;
  }
  const double start = std::max(start_, 1.0);
  const double lowest = std::ranges::min(latest_);
  const bool diverges =
      (compounds && latest_.back() > 100 * start) || (is_violent && lowest > 30 * start);
  if (!diverges) return;
  findings.push_back(diverging_loss(start_, latest_.back(), learning_rate, describe()));
}

Diagnostic diverging_loss(double from, double to, double learning_rate, std::string fact) {
  return as_warning({.code = "divergence",
                     .message = fmt::format("the loss has grown from {:.3g} to {:.3g}", from, to),
                     .facts = {std::move(fact)},
                     .fix = fmt::format("lower the learning rate from {:g}, scale the inputs and "
                                        "targets to about 1, or clip the gradients",
                                        learning_rate)});
}

std::string LossTrend::describe() const {
  if (latest_.empty()) return {};
  std::vector<std::string> losses;
  losses.reserve(latest_.size());
  for (const float loss : latest_) losses.push_back(fmt::format("{:.4g}", loss));
  return fmt::format("the last finite {} {}", losses.size() > 1 ? "losses were" : "loss was",
                     list_of(losses));
}

}  // namespace candor::detail
