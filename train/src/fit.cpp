#include <algorithm>
#include <iostream>
#include <utility>

#include "checks/replicas.h"
#include "diagnostics/report.h"
#include "provisional_build.h"
#include "step.h"
#include "stepper.h"
#include "strategy_access.h"

namespace candor {

using namespace detail;

namespace {

constexpr std::string_view training_role = "the training data";
constexpr std::string_view validation_role = "the validation data";

void check_options(const FitOptions& options) {
  refuse_inside_run("fit");
  require_non_negative("epochs", static_cast<double>(options.epochs));
  require_fraction("validation_split", options.validation_split);
  if (options.batch_size) require_positive("batch_size", static_cast<double>(*options.batch_size));
  if (options.steps_per_epoch) {
    require_positive("steps_per_epoch", static_cast<double>(*options.steps_per_epoch));
  }
  const auto& [rows, batches] = options.validation_data;
  if (options.validation_split > 0 && (rows || batches)) {
    fail({.code = "invalid-argument",
          .message = "both validation_split and validation_data are given",
          .fix = "keep one of them"});
  }
}

std::optional<Feed> given_validation(const Model& model, const FitOptions& options,
                                     std::optional<std::int64_t> batch_size) {
  const std::optional<Batch>& rows = options.validation_data.rows;
  const std::optional<Dataset>& batches = options.validation_data.batches;
  if (rows) {
    check_whole_inputs(model, rows->x);
    return feed_of_rows(*rows, batch_size, false, validation_role);
  }
  if (batches) {
    require_end(*batches, validation_role);
    return feed_of_dataset(*batches, model, validation_role);
  }
  return std::nullopt;
}

/// One call of fit.
class Training {
 public:
  /// `reusable` data can be gone through again whenever it runs out between epochs.
  Training(const Model& model, const Compiled& compiled, const FitOptions& options, Feed training,
           std::optional<Feed> validation, bool reusable)
      : model_(model),
        compiled_(compiled),
        options_(options),
        training_(std::move(training)),
        validation_(std::move(validation)),
        steps_(options.steps_per_epoch ? *options.steps_per_epoch
                                       : require_end(training_.batches, training_role)),
        reusable_(reusable),
        style_(Progress::style_for(options.verbose, strategy_.is_chief())) {}

  History run() {
    ProvisionalBuild build(model_);
    Findings findings;
    const Stepper trainer(Stepper::Kind::train, model_, compiled_, training_, batch_->whole(),
                          "the targets", findings);
    const std::optional<Stepper> validator = rehearse_validation(findings);
    check_step_count(findings);
    check_scopes(model_, findings);
    report(std::move(findings));
    if (const auto size = batch_size_of(training_.batches))
      check_global_batch_size(*size, strategy_);
    compare_workers(model_, compiled_, "fit",
                    fmt::format("runs {} of {}, {} validation", count_of(options_.epochs, "epoch"),
                                count_of(steps_, "step"), validation_ ? "with" : "without"));
    build.keep();
    if (style_ != Progress::Style::silent) {
      std::cout << fmt::format("training on {}, {} an epoch\n", strategy_.describe(),
                               count_of(steps_, "step"));
    }

    History history;
    for (std::int64_t epoch = 1; epoch <= options_.epochs; ++epoch) {
      Progress progress(std::cout, style_, fmt::format("epoch {}/{}", epoch, options_.epochs),
                        steps_);
      Logs logs = train_epoch(trainer, progress);
      if (validator && validation_) {
        for (const auto& [name, value] : validator->run_pass(start_pass(*validation_))) {
          logs.entry("val_" + name) = value;
        }
      }
      progress.finish(logs);
      for (const auto& [name, value] : logs) history.entry(name).push_back(value);
    }
    return history;
  }

 private:
  DistributedDataset::Iterator start_pass(const Feed& feed) const {
    return StrategyAccess::distribute(strategy_, feed.batches).begin();
  }

  std::optional<Stepper> rehearse_validation(Findings& findings) const {
    if (!validation_) return std::nullopt;
    Findings own;
    Stepper validator(Stepper::Kind::test, model_, compiled_, *validation_,
                      start_pass(*validation_)->whole(), "the validation targets", own);
    for (Diagnostic& finding : own) {  // A mistake that both sets show is one mistake.
      if (std::ranges::count(findings, finding.code, &Diagnostic::code) == 0) {
        findings.push_back(std::move(finding));
      }
    }
    return validator;
  }

  void check_step_count(Findings& findings) const {
    const std::optional<std::int64_t> size = training_.batches.size();
    if (!size || *size == steps_ || (reusable_ && *size > steps_) ||
        *size / steps_ >= options_.epochs) {
      return;
    }
    findings.push_back(
        {.code = "data-exhausted",
         .message = fmt::format("the training data would run out in epoch {}", *size / steps_ + 1),
         .facts = {fmt::format("it has {} batches, and {} of {} need {:.0f}", *size,
                               count_of(options_.epochs, "epoch"), count_of(steps_, "step"),
                               static_cast<double>(steps_) * static_cast<double>(options_.epochs))},
         .fix = "leave out steps_per_epoch, or train on a Dataset that ends with .repeat()"});
  }

  Logs train_epoch(const Stepper& trainer, Progress& progress) {
    const Step apart;  // So that no tensor of the caller's loses its history.
    Scoreboard scores;
    for (std::int64_t i = 0; i < steps_; ++i) {
      if (std::exchange(batch_used_, true)) ++batch_;
      if (batch_ == std::default_sentinel) batch_ = start_pass(training_);
      trainer.run(*batch_, scores);
      progress.step([&] { return scores.logs(); });
    }
    return scores.logs();
  }

  const Model& model_;
  const Compiled compiled_;
  const FitOptions& options_;
  const Strategy strategy_ = model_.strategy();
  Feed training_;
  std::optional<Feed> validation_;
  std::int64_t steps_;
  bool reusable_;
  Progress::Style style_;
  DistributedDataset::Iterator batch_ = start_pass(training_);
  bool batch_used_ = false;
};

}  // namespace

History Model::fit(const Tensors& x, const Tensors& y, const FitOptions& options,
                   Location where) const {
  const EntryScope scope("fit", where);
  const Compiled& settings = compiled();
  check_options(options);
  check_whole_inputs(*this, x);
  const Batch rows{x, y, options.sample_weight};
  if (options.validation_split == 0) {
    Feed training = feed_of_rows(rows, options.batch_size, options.shuffle, training_role);
    return Training(*this, settings, options, std::move(training),
                    given_validation(*this, options, options.batch_size), true)
        .run();
  }
  auto [training, validation] = split_feeds(rows, options);
  return Training(*this, settings, options, std::move(training), std::move(validation), true).run();
}

History Model::fit(const Dataset& batches, const FitOptions& options, Location where) const {
  const EntryScope scope("fit", where);
  const Compiled& settings = compiled();
  check_options(options);
  refuse_for_dataset("batch_size", options.batch_size.has_value(), "call batch on the dataset");
  refuse_for_dataset("sample_weight", options.sample_weight.defined(),
                     "make the dataset with the weights");
  refuse_for_dataset(
      "validation_split", options.validation_split > 0,
      "split the dataset with take and skip, before any shuffle, for validation_data");
  Feed training = feed_of_dataset(batches, *this, training_role);
  std::optional<Feed> validation = given_validation(*this, options, batch_size_of(batches));
  return Training(*this, settings, options, std::move(training), std::move(validation), false)
      .run();
}

}  // namespace candor
