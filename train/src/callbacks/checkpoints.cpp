#include <fmt/args.h>

#include <filesystem>
#include <utility>

#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/report.h"
#include "callbacks/monitor.h"
#include "candor/callbacks.h"
#include "fit/fit_loop.h"
#include "model/experience.h"
#include "serialize/config_values.h"
#include "storage/model_file.h"
#include "storage/stored_compile.h"
#include "strategy_access.h"

// The callbacks that save the model.

namespace candor {

using namespace detail;

namespace {

std::string fill_in(const std::string& path, const Training& training, const Logs& logs) {
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  values.push_back(fmt::arg("epoch", training.epoch() + 1));
  for (const auto& [name, value] : logs) values.push_back(fmt::arg(name.c_str(), value));
  values.push_back(fmt::arg("batch", training.step()));
  try {
    return fmt::vformat(path, values);
  } catch (const fmt::format_error& error) {
    fail({.code = "invalid-argument",
          .message = fmt::format("the path '{}' cannot be filled in: {}", path, error.what()),
          .fix = "in braces, put epoch or the name of a log, as in {epoch:02d} or {val_loss:.2f}; "
                 "for a brace itself, double it"});
  }
}

}  // namespace

ModelCheckpoint::ModelCheckpoint(std::string path, const ModelCheckpointOptions& options,
                                 Location where)
    : path_(std::move(path)), options_(options), made_at_(where) {
  const OpScope scope("ModelCheckpoint", where);
  if (options.save_freq) require_positive("save_freq", static_cast<double>(*options.save_freq));
}

bool ModelCheckpoint::needs_validation() const {
  return (options_.save_best_only && options_.monitor.starts_with("val_")) ||
         path_.find("{val_") != std::string::npos;
}

void ModelCheckpoint::check(const Training& training) {
  const SiteScope site({.where = made_at_, .op = "ModelCheckpoint"});
  counted_step_ = unsaved_steps_ = 0;
  if (options_.save_freq && needs_validation()) {
    fail({.code = "monitor-missing",
          .message = "with save_freq it saves within an epoch, before there is any validation",
          .fix = "use a log of the training, as in .monitor = \"loss\"; or leave out save_freq"});
  }
  if (options_.save_best_only) {
    better_ = check_monitor(training, options_.monitor, options_.mode, "ModelCheckpoint", made_at_);
  }
  const FitLoop& loop = FitLoop::of(training);
  const std::int64_t epochs = loop.options().epochs - loop.options().initial_epoch;
  const std::optional<std::int64_t> steps = loop.steps();
  if (options_.save_freq && steps && epochs >= 3 && (*options_.save_freq - 1) / epochs >= *steps) {
    warn_of_idle("the run ends before ModelCheckpoint saves anything",
                 fmt::format("save_freq is {}, and the run has {}", *options_.save_freq,
                             count_of(*steps * epochs, "step")),
                 "lower save_freq, which counts batches and not examples; or leave it out",
                 made_at_);
  }
  const std::optional<Logs> logs = loop.expected_logs();
  // With logs that only a step or a callback of the user's can name, the path is not known yet.
  if (!logs && path_.find('{') != std::string::npos) return;
  const std::string path = fill_in(path_, training, logs.value_or(Logs()));
  if (training.model().strategy().is_chief()) check_writable(path);
  ModelFile trial;
  if (!options_.save_weights_only) {
    add_architecture(trial, training.model());
    trial.settings.add("compile", describe_compile(loop.compiled().options));
  }
  check_storable(std::move(trial), training.model());
}

void ModelCheckpoint::on_batch_end(Training& training, const Logs& logs) {
  if (!options_.save_freq) return;
  unsaved_steps_ += training.step() - std::exchange(counted_step_, training.step());
  if (unsaved_steps_ < *options_.save_freq) return;
  unsaved_steps_ %= *options_.save_freq;
  Logs so_far = logs;
  if (!logs.contains("learning_rate")) {
    so_far.entry("learning_rate") = training.model().optimizer().learning_rate();
  }
  save(training, so_far);
}

void ModelCheckpoint::on_epoch_end(Training& training, Logs& logs) {
  counted_step_ = 0;
  if (options_.save_freq || (needs_validation() && FitLoop::of(training).skips_log("val_"))) return;
  save(training, logs);
}

void ModelCheckpoint::save(const Training& training, const Logs& logs) {
  const SiteScope site({.where = made_at_, .entry = "ModelCheckpoint"});
  const bool is_first = !best_;
  Config best;
  if (options_.save_best_only) {
    const double score = logs[Key(options_.monitor, made_at_)];
    if (!improves(best_, score, better_)) return;
    best = {{"monitor", options_.monitor}, {"score", score}};
  }
  const std::string path = fill_in(path_, training, logs);
  if (best.defined()) {
    if (is_first) check_replaceable(training, path, best["score"].number());
    ModelAccess::experience(training.model()).best_file = path;
  }
  save_checkpoint(training.model(), path, options_.save_weights_only, best);
}

/// A run that starts afresh rightly replaces what an earlier one has left.
void ModelCheckpoint::check_replaceable(const Training& training, const std::string& path,
                                        double score) const {
  const Experience& experience = ModelAccess::experience(training.model());
  std::error_code ignored;
  const bool goes_on = FitLoop::of(training).options().initial_epoch > 0 ||
                       experience.best_file == path ||
                       equivalent(path_of(experience.weights_file), path_of(path), ignored);
  if (!goes_on || !training.model().strategy().is_chief() || is_silenced("best-overwritten")) {
    return;
  }
  const std::optional<double> kept = best_score_in(path, options_.monitor);
  std::optional<double> to_beat = score;
  if (!kept || !improves(to_beat, *kept, better_)) return;
  warn({.code = "best-overwritten",
        .message = fmt::format(
            "'{}' holds a model with a {} of {:.4g}, and is replaced by one with {:.4g}", path,
            options_.monitor, *kept, score),
        .facts = {"a new ModelCheckpoint knows of no earlier best, so it saves its first epoch"},
        .fix = fmt::format("give it .initial_value_threshold = {:.6g}, or use one named "
                           "ModelCheckpoint for all the calls of fit",
                           *kept)});
}

CallbackState ModelCheckpoint::state() const {
  return {{{"best", optional_config(best_)},
           {"counted_step", counted_step_},
           {"unsaved_steps", unsaved_steps_}}};
}

void ModelCheckpoint::restore(const CallbackState& state) {
  best_ = optional_from(state.values["best"]);
  if (!state.values["counted_step"].defined()) return;  // Older backups lack them.
  counted_step_ = state.values["counted_step"].integer();
  unsaved_steps_ = state.values["unsaved_steps"].integer();
}

BackupAndRestore::BackupAndRestore(const std::string& folder,
                                   const BackupAndRestoreOptions& options, Location where)
    : path_(path_in(folder, "backup.safetensors")), options_(options), made_at_(where) {
  const OpScope scope("BackupAndRestore", where);
  if (options.save_freq) require_positive("save_freq", static_cast<double>(*options.save_freq));
}

void BackupAndRestore::check(const Training& training) {
  const SiteScope site({.where = made_at_, .op = "BackupAndRestore"});
  if (training.model().strategy().is_chief()) check_writable(path_);
  const FitLoop& loop = FitLoop::of(training);
  const Config settings{{"compile", describe_compile(loop.compiled().options)},
                        {"logs", Config::list(loop.expected_logs().value_or(Logs()).keys())}};
  check_storable({{}, settings}, training.model());
}

void BackupAndRestore::on_train_begin(Training& training) {
  const SiteScope site({.where = made_at_, .entry = "BackupAndRestore"});
  const Strategy strategy = training.model().strategy();
  std::error_code ignored;
  const bool found = strategy.is_chief() && exists(path_of(path_), ignored);
  const auto resume = [&](ByteReader bytes) {
    FitLoop::of(training).resume(read_model_file(std::move(bytes)));
  };
  while_loading(path_, [&] {
    if (strategy.num_workers() == 1) {
      if (found) resume(ByteReader(path_));
      return;
    }
    // The other workers may not see the chief's disk. The first byte tells an empty file from none.
    const std::string bytes =
        StrategyAccess::from_chief(strategy, found ? "+" + read_whole_file(path_) : "");
    if (!bytes.empty()) resume({std::string_view(bytes).substr(1), path_});
  });
  saved_step_ = training.step();
}

void BackupAndRestore::on_batch_end(Training& training, const Logs& /*logs*/) {
  if (options_.save_freq && training.step() - saved_step_ >= *options_.save_freq) save(training);
}

void BackupAndRestore::on_interrupt(Training& training) { save(training); }

void BackupAndRestore::save(Training& training) {
  const SiteScope site({.where = made_at_, .entry = "BackupAndRestore"});
  saved_step_ = training.step();
  const ModelFile file = FitLoop::of(training).back_up();
  if (training.model().strategy().is_chief()) write_model_file(path_, file);
}

void BackupAndRestore::on_train_end(Training& training) {
  std::error_code error;
  if (options_.delete_checkpoint && training.model().strategy().is_chief()) {
    std::filesystem::remove(path_of(path_), error);
  }
  if (!error) return;
  fail({.code = "file-unwritable",
        .message = fmt::format("training has ended, but '{}' cannot be deleted: {}", path_,
                               error.message()),
        .fix = "delete it by hand, or the next run will go on from it",
        .where = made_at_});
}

}  // namespace candor
