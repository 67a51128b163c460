#include "options.h"

#include <algorithm>
#include <cmath>

#include "boundary.h"
#include "optimizer_state.h"
#include "scoring/specs.h"
#include "storage/stored_compile.h"

namespace candor::detail::c {
namespace {

/// `defaults`, with the values of `options`. An option that it lacks is an error.
Config overridden(const Config& defaults, std::span<const candor_option> options) {
  std::vector<std::string_view> known(defaults.keys().begin(), defaults.keys().end());
  std::vector<Config> values = defaults.values();
  for (const auto& [name, value] : options) {
    const auto at = std::ranges::find(known, given(name, "options"));
    if (at == known.end() || *at == "class") {
      std::erase(known, "class");
      reject_name("option", name, known);
    }
    Config& setting = values[at - known.begin()];
    const bool is_flag = setting.kind() == Config::Kind::flag;
    if (is_flag && value != 0 && value != 1) reject_argument(name, "0 or 1", value);
    setting = is_flag ? Config(value == 1) : Config(value);
  }
  Config config;
  for (std::size_t i = 0; i < known.size(); ++i) config.add(std::string(known[i]), values[i]);
  return config;
}

std::span<const candor_option> options_of(const candor_choice& choice) {
  return given(choice.options, choice.option_count, "options");
}

std::optional<std::int64_t> whole_option(const Config& config, const char* name) {
  if (!config[name].defined()) return std::nullopt;
  const double value = config[name].number();
  if (value != std::floor(value) || std::abs(value) > INT32_MAX) {
    reject_argument(name, "a whole number below 2^31", value);
  }
  return config[name].integer();
}

}  // namespace

Optimizer optimizer_of(const candor_choice& choice) {
  const Optimizer plain(given(choice.name, "optimizer"));
  return optimizer_from(overridden(describe_optimizer(plain), options_of(choice)));
}

Loss loss_of(const candor_choice& choice) {
  Loss plain(given(choice.name, "losses"));
  if (choice.option_count == 0) return plain;
  return loss_from(overridden(LossAccess::spec(plain).config, options_of(choice)));
}

Metric metric_of(const candor_choice& choice) {
  Metric plain(given(choice.name, "metrics"));
  if (choice.option_count == 0) return plain;
  const MetricSpec& spec = MetricAccess::spec(plain);
  return unnamed_metric_from(overridden(spec.config, options_of(choice))).named(spec.name);
}

FitOptions fit_options(std::span<const candor_option> options) {
  const Config set = overridden({{"batch_size", {}},
                                 {"epochs", {}},
                                 {"verbose", {}},
                                 {"validation_split", 0},
                                 {"shuffle", true},
                                 {"initial_epoch", {}},
                                 {"steps_per_epoch", {}},
                                 {"validation_freq", {}}},
                                options);
  return {.batch_size = whole_option(set, "batch_size"),
          .epochs = whole_option(set, "epochs").value_or(1),
          .verbose = static_cast<int>(whole_option(set, "verbose").value_or(1)),
          .validation_split = set["validation_split"].number(),
          .shuffle = set["shuffle"].flag(),
          .initial_epoch = whole_option(set, "initial_epoch").value_or(0),
          .steps_per_epoch = whole_option(set, "steps_per_epoch"),
          .validation_freq = whole_option(set, "validation_freq").value_or(1)};
}

EvaluateOptions evaluate_options(std::span<const candor_option> options) {
  const Config set = overridden({{"batch_size", {}}, {"verbose", {}}}, options);
  return {.batch_size = whole_option(set, "batch_size"),
          .verbose = static_cast<int>(whole_option(set, "verbose").value_or(0))};
}

PredictOptions predict_options(std::span<const candor_option> options) {
  return {whole_option(overridden(Config().add("batch_size", {}), options), "batch_size")};
}

}  // namespace candor::detail::c
