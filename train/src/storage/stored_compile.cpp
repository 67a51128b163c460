#include "storage/stored_compile.h"

#include "base/report.h"
#include "optimizer_state.h"
#include "scoring/kinds.h"
#include "scoring/specs.h"
#include "serialize/config_values.h"

namespace candor::detail {
namespace {

Config describe_metric(const Metric& metric) {
  const MetricSpec& spec = MetricAccess::spec(metric);
  Config config = spec.config;
  config.add("name", spec.name);
  if (spec.output) config.add("output", *spec.output);
  return config;
}

Metric metric_from(const Config& c) {
  const Metric metric = unnamed_metric_from(c).named(c["name"].text());
  return c["output"].defined() ? metric.for_output(int_from(c["output"])) : metric;
}

template <class Range, class Function>
auto each_of(const Range& items, Function function) {
  std::vector<decltype(function(*items.begin()))> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

}  // namespace

Loss loss_from(const Config& c) {
  const std::span<const LossKind> kinds = loss_kinds();
  return find_by_name("loss", c["class"].text(), kinds).make(c);
}

Metric unnamed_metric_from(const Config& c) {
  const std::string& name = c["class"].text();
  if (name == "Accuracy") return "accuracy";
  if (name == "Loss") return loss_from(c["loss"]);
  const std::span<const MetricKind> kinds = metric_kinds();
  return find_by_name("metric", name, kinds).make(c);
}

std::vector<Optimizer> optimizers_of(const CompileOptions& options) {
  std::vector<Optimizer> all = options.other_optimizers;
  all.insert(all.begin(), options.optimizer);
  return all;
}

Config describe_compile(const CompileOptions& options) {
  const auto describe_loss = [](const Loss& loss) { return LossAccess::spec(loss).config; };
  Config config{{"optimizers", Config::list(each_of(optimizers_of(options), describe_optimizer))},
                {"losses", Config::list(each_of(options.loss.each, describe_loss))},
                {"loss_weights", Config::list(options.loss_weights)},
                {"metrics", Config::list(each_of(options.metrics, describe_metric))},
                {"steps_per_execution", options.steps_per_execution},
                {"steps", options.train_step || options.test_step ? opaque_function() : Config()}};
  if (!options.weighted_metrics.empty()) {
    config.add("weighted_metrics",
               Config::list(each_of(options.weighted_metrics, describe_metric)));
  }
  return config;
}

CompileOptions compile_from(const Config& config) {
  const Optimizer first = optimizer_from(config["optimizers"].item(0));
  const auto loss_or_none = [](const Config& loss) -> Loss {
    return loss["class"].text() == "NoLoss" ? NoLoss() : loss_from(loss);
  };
  return {.optimizer = first,
          .loss = each_of(config["losses"].items(), loss_or_none),
          .loss_weights = numbers_from(config["loss_weights"]),
          .metrics = each_of(config["metrics"].items(), metric_from),
          .steps_per_execution = config["steps_per_execution"].integer(),
          .other_optimizers =
              each_of(std::span(config["optimizers"].items()).subspan(1), optimizer_from),
          .weighted_metrics = each_of(config["weighted_metrics"].values(), metric_from)};
}

}  // namespace candor::detail
