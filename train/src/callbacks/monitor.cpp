#include <cmath>

#include "candor/callbacks.h"
#include "diagnostics/report.h"
#include "fit_loop.h"
#include "specs.h"

namespace candor::detail {
namespace {

/// A key is a metric's name or "loss", perhaps after "val_" and an output's name.
Mode better_for(const std::string& key, const CompileOptions& options) {
  const auto is_named = [&](const std::string& name) {
    return key == name || key.ends_with("_" + name);
  };
  const MetricSpec* found = nullptr;
  for (const Metric& metric : options.metrics) {
    if (is_named(metric.name()) &&
        (found == nullptr || metric.name().size() > found->name.size())) {
      found = &MetricAccess::spec(metric);
    }
  }
  if (found != nullptr) return found->better;
  return is_named("loss") ? Mode::min : Mode::automatic;
}

}  // namespace

Monitor::Monitor(const char* owner, std::string key, Mode mode, double min_delta, Location made_at)
    : owner_(owner),
      key_(std::move(key)),
      given_(mode),
      mode_(mode),
      min_delta_(min_delta),
      made_at_(made_at) {
  const OpScope scope(owner, made_at);
  require_non_negative("min_delta", min_delta);
}

void Monitor::check(const Training& training) {
  const SiteScope site({.where = made_at_, .op = owner_});
  FitLoop& loop = FitLoop::of(training);
  loop.require_log(key_, owner_);
  const Mode known = better_for(key_, loop.compiled().options);
  mode_ = given_ != Mode::automatic ? given_ : known;
  if (mode_ == Mode::automatic) {
    fail({.code = "monitor-direction",
          .message = fmt::format("{} cannot tell whether a higher '{}' is better", owner_, key_),
          .fix = "add .mode = Mode::max, or Mode::min"});
  }
  if (known == Mode::automatic || known == mode_) return;
  warn({.code = "monitor-direction",
        .message = fmt::format("{} is told that a {} '{}' is better, but it is worse", owner_,
                               mode_ == Mode::max ? "higher" : "lower", key_),
        .fix = "leave out .mode"});
}

bool Monitor::improves(const Logs& logs) {
  const double value = logs[Key(key_, made_at_)];
  const bool better =
      best ? (mode_ == Mode::max ? value - *best : *best - value) > min_delta_ : !std::isnan(value);
  if (better) best = value;
  return better;
}

}  // namespace candor::detail
