#include "fit_loop.h"

#include <algorithm>
#include <iostream>
#include <typeinfo>
#include <utility>

#include "checks/replicas.h"
#include "diagnostics/report.h"
#include "optimizer_state.h"
#include "provisional_build.h"
#include "step.h"
#include "strategy_access.h"

namespace candor {

using namespace detail;

namespace {

template <class... Kinds>
bool is_one_of(const Callback& callback) {
  return ((typeid(callback) == typeid(Kinds)) || ...);
}

}  // namespace

const Model& Training::model() const { return loop_.model_; }
std::int64_t Training::epoch() const { return loop_.epoch_; }
std::int64_t Training::step() const { return loop_.step_; }
const History& Training::history() const { return loop_.history_; }
void Training::stop() { loop_.stopped_ = true; }
void Training::interrupt() { loop_.interrupted_ = true; }

FitLoop::FitLoop(const Model& model, const Compiled& compiled, const FitOptions& options,
                 FitData data)
    : model_(model),
      compiled_(compiled),
      options_(options),
      data_(std::move(data)),
      steps_(options.steps_per_epoch ? options.steps_per_epoch
                                     : require_end(data_.training.batches, "the training data")),
      style_(Progress::style_for(options.verbose, strategy_.is_chief())),
      epoch_(options.initial_epoch) {
  for (const CallbackHandle& handle : options.callbacks) {
    if (handle.get() == nullptr) {
      fail({.code = "invalid-argument",
            .message = "one of the callbacks is a null pointer",
            .fix = "leave it out"});
    }
    auto* backup = dynamic_cast<BackupAndRestore*>(handle.get());
    if (backup != nullptr) backups_.push_back(backup);
    if (backup == nullptr) callbacks_.push_back(handle.get());
  }
  callbacks_.insert(callbacks_.end(), backups_.begin(), backups_.end());
}

template <class Hook>
void FitLoop::notify(Hook hook) {
  if (callbacks_.empty()) return;
  const auto call = [&](std::span<Callback* const> some) {
    const UserCodeScope user_code;
    for (Callback* callback : some) hook(*callback);
  };
  call(std::span(callbacks_).first(callbacks_.size() - backups_.size()));
  std::tie(stopped_, interrupted_) =
      StrategyAccess::on_any_worker(strategy_, {stopped_, interrupted_});
  if (ModelAccess::compiled(model_) != models_compiled_) {
    fail({.code = "compiled-in-fit",
          .message = "a callback has compiled the model, but this call of fit would go on with "
                     "what it was compiled with before",
          .fix = "freezing and set_learning_rate take effect at once; for another optimizer or "
                 "loss, stop, compile, and call fit again with initial_epoch"});
  }
  call(std::span(callbacks_).last(backups_.size()));
}

History FitLoop::run() {
  prepare();
  notify([this](Callback& callback) { callback.on_train_begin(handle_); });
  if (style_ != Progress::Style::silent) {
    std::cout << fmt::format("training on {}{}\n", strategy_.describe(),
                             steps_ ? fmt::format(", {} an epoch", count_of(*steps_, "step")) : "");
    if (epoch_ != options_.initial_epoch || step_ > 0) {
      std::cout << fmt::format("going on from a backup, after {} of epoch {}\n",
                               count_of(step_, "step"), epoch_ + 1);
    }
  }
  while (epoch_ < options_.epochs && !interrupted_ && (!stopped_ || epoch_has_begun_)) run_epoch();
  if (interrupted_) {
    notify([this](Callback& callback) { callback.on_interrupt(handle_); });
    return history_;
  }
  for (const Optimizer& optimizer : model_.optimizers()) {
    if (OptimizerAccess::state(optimizer).recipe.ema_momentum) {
      optimizer.finalize_variable_values(model_.variables());
    }
  }
  notify([this](Callback& callback) { callback.on_train_end(handle_); });
  return history_;
}

void FitLoop::prepare() {
  ProvisionalBuild build(model_);
  Findings findings;
  trainer_ = std::make_unique<Stepper>(
      Stepper::Purpose{.trains = true, .class_weight = options_.class_weight}, model_, compiled_,
      data_.training, first_batch(batch_, "the training data"), findings);
  rehearse_validation(findings);
  check_step_count(findings);
  check_scopes(model_, findings);
  for (Callback* callback : callbacks_) {
    try {
      const UserCodeScope user_code;
      callback->check(handle_);
    } catch (const Error& error) {
      findings.insert(findings.end(), error.diagnostics().begin(), error.diagnostics().end());
    }
    users_callback_is_ahead_ = users_callback_is_ahead_ ||
                               !is_one_of<EarlyStopping, ModelCheckpoint, LearningRateScheduler,
                                          ReduceLROnPlateau, CSVLogger>(*callback);
  }
  report(std::move(findings));
  if (const auto size = batch_size_of(data_.training.batches)) {
    check_global_batch_size(*size, strategy_);
  }
  compare_workers(model_, compiled_, "fit",
                  fmt::format("runs {} of {}, from epoch {}, {} validation and with {}",
                              count_of(options_.epochs, "epoch"),
                              steps_ ? count_of(*steps_, "step") : "all its data", epoch_,
                              validator_ ? "with" : "without",
                              callbacks_.empty() ? "no callback" : "callbacks"));
  build.keep();
}

void FitLoop::rehearse_validation(Findings& findings) {
  if (!data_.validation) return;
  Findings own;
  validator_.emplace(
      Stepper::Purpose{.targets_name = "the validation targets"}, model_, compiled_,
      *data_.validation,
      first_batch(StrategyAccess::distribute(strategy_, data_.validation->batches).begin(),
                  "the validation data"),
      own);
  for (Diagnostic& finding : own) {  // A mistake that both sets show is one mistake.
    if (std::ranges::count(findings, finding.code, &Diagnostic::code) == 0) {
      findings.push_back(std::move(finding));
    }
  }
}

void FitLoop::check_step_count(Findings& findings) const {
  const std::optional<std::int64_t> size = data_.training.batches.size();
  const std::int64_t epochs = options_.epochs - epoch_;
  if (!size || !steps_ || *size == *steps_ || (data_.reusable && *size > *steps_) ||
      *size / *steps_ >= epochs) {
    return;
  }
  findings.push_back(
      {.code = "data-exhausted",
       .message =
           fmt::format("the training data would run out in epoch {}", epoch_ + *size / *steps_ + 1),
       .facts = {fmt::format("it has {} batches, and {} of {} need {:.0f}", *size,
                             count_of(epochs, "epoch"), count_of(*steps_, "step"),
                             static_cast<double>(*steps_) * static_cast<double>(epochs))},
       .fix = "leave out steps_per_epoch, or train on a Dataset that ends with .repeat()"});
}

std::optional<Logs> FitLoop::expected_logs() const {
  if (users_callback_is_ahead_ || !trainer_ || !trainer_->keys() ||
      (validator_ && !validator_->keys())) {
    return std::nullopt;
  }
  Logs logs;
  for (const std::string& key : trainer_->keys().value_or(std::vector<std::string>())) {
    logs.entry(key);
    if (validator_) logs.entry("val_" + key);
  }
  for (const Callback* callback : callbacks_) {
    if (is_one_of<LearningRateScheduler, ReduceLROnPlateau>(*callback)) logs.entry("learning_rate");
  }
  return logs;
}

void FitLoop::require_log(const std::string& key, const char* reader) const {
  const std::optional<Logs> logs = expected_logs();
  if (!logs || logs->contains(key)) return;
  try {
    static_cast<void>((*logs)[key]);
  } catch (const Error& error) {
    const Diagnostic& unknown = error.diagnostics().front();
    fail({.code = "monitor-missing",
          .message = fmt::format("{} watches '{}', which will never be logged", reader, key),
          .facts = unknown.facts,
          .fix = key.starts_with("val_") && !validator_
                     ? "pass validation_data or validation_split to fit"
                     : "add that metric in compile, or watch another; " + unknown.fix});
  }
}

void FitLoop::start_pass(Pass pass) {
  batch_ = StrategyAccess::begin(strategy_, data_.training.batches, pass);
  pass_ = std::move(pass);
  batches_used_ = 0;
}

bool FitLoop::advance() {
  if (batches_used_ > 0 && batch_ != std::default_sentinel) ++batch_;
  if (batch_ == std::default_sentinel) {
    if (step_ > 0 && !steps_) return false;
    if (step_ > 0 && !data_.reusable) {
      fail({.code = "data-exhausted",
            .message = fmt::format("the training data ran out after {} of epoch {}",
                                   count_of(step_, "step"), epoch_ + 1),
            .fix = "leave out steps_per_epoch, or train on a Dataset that ends with .repeat()"});
    }
    start_pass(DatasetAccess::next_pass(data_.training.batches));
    first_batch(batch_, "a later pass over the training data");
  }
  ++batches_used_;
  return true;
}

void FitLoop::run_steps(Progress& progress) {
  const Step apart;  // So that no tensor of the caller's loses its history.
  const std::int64_t together =
      options_.steps_per_execution.value_or(compiled_.options.steps_per_execution);
  const auto report_steps = [&] {
    if (callbacks_.empty()) return;
    notify([this, logs = scores_.logs()](Callback& callback) {
      callback.on_batch_end(handle_, logs);
    });
  };
  const std::int64_t first = step_;
  while (step_ != steps_ && !stopped_ && !interrupted_ && advance()) {
    trainer_->run(*batch_, scores_);
    progress.step([this] { return scores_.logs(); });
    if (++step_ % together == 0) report_steps();
  }
  if (step_ % together != 0 && step_ > first) report_steps();
}

void FitLoop::run_epoch() {
  if (!std::exchange(epoch_has_begun_, true)) {
    notify([this](Callback& callback) { callback.on_epoch_begin(handle_); });
  }
  Progress progress(std::cout, style_, fmt::format("epoch {}/{}", epoch_ + 1, options_.epochs),
                    steps_ ? std::optional(*steps_ - step_) : std::nullopt);
  run_steps(progress);
  if (interrupted_) return;
  if (step_ == 0) {  // Stopped before it began.
    epoch_has_begun_ = false;
    return;
  }
  Logs logs = scores_.logs();
  if (validator_ && data_.validation) {
    for (const auto& [name, value] : validator_->run_pass(
             StrategyAccess::distribute(strategy_, data_.validation->batches).begin())) {
      logs.entry("val_" + name) = value;
    }
  }
  progress.finish(logs);
  notify([&](Callback& callback) { callback.on_epoch_end(handle_, logs); });
  for (const auto& [name, value] : logs) history_.entry(name).push_back(value);
  ++epoch_;
  step_ = 0;
  epoch_has_begun_ = false;
  scores_ = {};
  for (BackupAndRestore* backup : backups_) backup->save(handle_);
}

}  // namespace candor
