#include <cmath>

#include "base/report.h"
#include "candor/ops.h"
#include "scoring/kinds.h"
#include "scoring/specs.h"

namespace candor {

using namespace detail;

namespace {

MetricSpec root_mean_square() {
  const auto sums = [](const Tensor& y_true, const Tensor& y_pred, const Tensor& weights) {
    return stack({sum(square(y_pred - y_true) * weights), sum(weights)});
  };
  const auto result = [](const std::vector<double>& totals) {
    return std::sqrt(ratio_of_sums(totals));
  };
  return stateful_spec("root_mean_squared_error", Targets::values,
                       {{"class", "RootMeanSquaredError"}}, {sums, result, Mode::min});
}

void r2_fields(Fields& fields, R2ScoreOptions& options) {
  fields.add_choice("class_aggregation", options.class_aggregation,
                    {"uniform_average", "variance_weighted_average"}, {.added_later = true});
  fields.add("num_regressors", options.num_regressors);
}

constexpr std::size_t r2_sums_per_column = 5;

Tensor r2_sums(const Tensor& y_true, const Tensor& y_pred, const Tensor& weights) {
  // The variance is a difference of sums, which float32 loses if the targets lie far from 0.
  const Tensor y = cast(y_true, DType::float64);
  const auto total = [&](const Tensor& x) { return column_sums(cast(x, y.dtype())); };
  return stack({total(weights != 0), total(weights), total(weights * y), total(weights * square(y)),
                total(weights * square(y - y_pred))},
               -1);
}

double r2_of(const std::vector<double>& totals, const R2ScoreOptions& options) {
  const double rows = totals[0];
  if (rows == 0) return 0;
  double scores = 0;
  double shares = 0;
  for (std::size_t i = 0; i < totals.size(); i += r2_sums_per_column) {
    const double squares = totals[i + 3];
    const double spread = squares - ratio_or_zero(totals[i + 2] * totals[i + 2], totals[i + 1]);
    const double errors = totals[i + 4];
    // Targets that never vary leave only rounding.
    const bool varies = spread > 1e-14 * squares;
    const bool is_uniform = options.class_aggregation == ClassAggregation::uniform_average;
    const double share = is_uniform ? 1 : spread;
    if (varies || errors == 0) scores += share * (1 - ratio_or_zero(errors, spread));
    shares += share;
  }
  const double score = ratio_or_zero(scores, shares);
  const double freedom = rows - static_cast<double>(options.num_regressors) - 1;
  return freedom > 0 ? 1 - (1 - score) * (rows - 1) / freedom : score;
}

MetricSpec r2_score(const R2ScoreOptions& options, Location where) {
  const OpScope scope("R2Score", where);
  require_non_negative("num_regressors", static_cast<double>(options.num_regressors));
  const auto result = [=](const std::vector<double>& totals) { return r2_of(totals, options); };
  return stateful_spec("r2_score", Targets::values, score_config("R2Score", r2_fields, options),
                       {r2_sums, result, Mode::max});
}

}  // namespace

RootMeanSquaredError::RootMeanSquaredError() : Metric(root_mean_square()) {}
R2Score::R2Score(const R2ScoreOptions& options, Location where)
    : Metric(r2_score(options, where)) {}

std::vector<MetricKind> detail::regression_metrics() {
  return {
      score_kind<RootMeanSquaredError>("RootMeanSquaredError", {"rmse", "root_mean_squared_error"}),
      score_kind<R2Score, r2_fields>("R2Score", {"r2_score"})};
}

}  // namespace candor
