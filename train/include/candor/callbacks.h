#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "candor/callback.h"
#include "candor/metrics.h"

namespace candor {

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  double min_delta = 0;       ///< A smaller change is no improvement.
  std::int64_t patience = 0;  ///< It stops after this many epochs without one.
  Mode mode = Mode::automatic;
  bool restore_best_weights = false;  ///< Whenever fit returns, even after an interrupt.
  std::int64_t start_from_epoch = 0;
};

/// Ends fit once the monitored value has stopped improving.
class EarlyStopping : public Callback {
 public:
  explicit EarlyStopping(const EarlyStoppingOptions& options = {},
                         Location where = Location::current());

  /// Counted from 0; nothing before the first.
  std::optional<std::int64_t> best_epoch() const { return best_epoch_; }

  void check(const Training& training) override;
  void on_train_begin(Training& training) override;
  void on_epoch_end(Training& training, Logs& logs) override;
  void on_train_end(Training& training) override;
  void on_interrupt(Training& training) override;
  CallbackState state() const override;
  void restore(const CallbackState& state) override;

 private:
  friend class ReduceLROnPlateau;  // Which has to act sooner.

  EarlyStoppingOptions options_;
  Location made_at_;
  Mode better_ = options_.mode;
  std::optional<double> best_;
  std::int64_t waited_ = 0;
  std::optional<std::int64_t> best_epoch_;
  std::vector<Tensor> best_weights_;
};

struct ModelCheckpointOptions {
  std::string monitor = "val_loss";  ///< Only for save_best_only.
  bool save_best_only = false;
  bool save_weights_only = false;
  Mode mode = Mode::automatic;
  /// Saves after every so many steps, counted across epochs, in place of after each epoch. The logs
  /// are then the epoch's so far, and have none of the validation's.
  std::optional<std::int64_t> save_freq{};
  /// For save_best_only: the score to beat, such as that of a file from an earlier run.
  std::optional<double> initial_value_threshold{};
};

/// Saves the model after each epoch. The path can hold the epoch, counted from 1, and any of the
/// logs, as in "model-{epoch:02d}-{val_loss:.2f}.safetensors". With save_freq, "{batch}" is the
/// step within the epoch. If it needs the validation's logs, it passes over the epochs that have
/// none.
class ModelCheckpoint : public Callback {
 public:
  explicit ModelCheckpoint(std::string path, const ModelCheckpointOptions& options = {},
                           Location where = Location::current());

  void check(const Training& training) override;
  void on_batch_end(Training& training, const Logs& logs) override;
  void on_epoch_end(Training& training, Logs& logs) override;
  CallbackState state() const override;
  void restore(const CallbackState& state) override;

 private:
  bool needs_validation() const;
  void save(const Training& training, const Logs& logs);
  void check_replaceable(const Training& training, const std::string& path, double score) const;

  std::string path_;
  ModelCheckpointOptions options_;
  Location made_at_;
  Mode better_ = options_.mode;
  std::optional<double> best_ = options_.initial_value_threshold;
  std::int64_t counted_step_ = 0;  ///< Within the epoch.
  std::int64_t unsaved_steps_ = 0;
};

/// With an optimizer's use_ema, the weights have their moving averages during validation and during
/// every callback's on_epoch_end. So those are what is measured, saved by ModelCheckpoint after an
/// epoch, and kept by EarlyStopping. Training, and a backup, go on from the weights' own values.
class SwapEMAWeights : public Callback {
 public:
  explicit SwapEMAWeights(Location where = Location::current()) : made_at_(where) {}

  void check(const Training& training) override;

 private:
  Location made_at_;
};

/// Sets the rate at the start of each epoch, and logs it as "learning_rate".
class LearningRateScheduler : public Callback {
 public:
  /// From the epoch, counted from 0, and the present rate.
  using Function = std::function<double(std::int64_t epoch, double rate)>;

  explicit LearningRateScheduler(Function schedule, Location where = Location::current());

  void check(const Training& training) override;
  void on_epoch_begin(Training& training) override;
  void on_epoch_end(Training& training, Logs& logs) override;

 private:
  Function schedule_;
  Location made_at_;
};

struct ReduceLROnPlateauOptions {
  std::string monitor = "val_loss";
  double factor = 0.1;
  std::int64_t patience = 10;
  Mode mode = Mode::automatic;
  double min_delta = 1e-4;
  std::int64_t cooldown = 0;  ///< Epochs after a reduction that do not count toward the patience.
  double min_lr = 0;
};

/// Multiplies the rate by `factor` when there has been no improvement for `patience` epochs, and
/// logs it as "learning_rate".
class ReduceLROnPlateau : public Callback {
 public:
  explicit ReduceLROnPlateau(const ReduceLROnPlateauOptions& options = {},
                             Location where = Location::current());

  void check(const Training& training) override;
  void on_train_begin(Training& training) override;
  void on_epoch_end(Training& training, Logs& logs) override;
  CallbackState state() const override;
  void restore(const CallbackState& state) override;

 private:
  void check_can_act(const Training& training) const;

  ReduceLROnPlateauOptions options_;
  Location made_at_;
  Mode better_ = options_.mode;
  std::optional<double> best_;
  std::int64_t waited_ = 0;
  std::int64_t cooling_ = 0;
};

struct CSVLoggerOptions {
  char separator = ',';
  bool append = false;
};

/// Keeps a table with a row for each epoch, counted from 0, and a column for each of the logs.
class CSVLogger : public Callback {
 public:
  explicit CSVLogger(std::string path, const CSVLoggerOptions& options = {},
                     Location where = Location::current());

  void check(const Training& training) override;
  void on_train_begin(Training& training) override;
  void on_epoch_end(Training& training, Logs& logs) override;
  CallbackState state() const override;
  void restore(const CallbackState& state) override;

 private:
  std::string path_;
  CSVLoggerOptions options_;
  Location made_at_;
  std::vector<std::string> columns_;
  std::string table_;
  std::size_t written_ = 0;  ///< How much of the table the file holds.
};

struct BackupAndRestoreOptions {
  std::optional<std::int64_t> save_freq{};  ///< Also save after this many steps of an epoch.
  bool delete_checkpoint = true;            ///< When training ends.
};

/// Keeps all of a run's state in `folder`, after each epoch and on an interrupt. If fit finds it
/// there, it goes on from it, and ends with the weights that an unbroken run would have had.
class BackupAndRestore : public Callback {
 public:
  explicit BackupAndRestore(const std::string& folder, const BackupAndRestoreOptions& options = {},
                            Location where = Location::current());

  void check(const Training& training) override;
  void on_train_begin(Training& training) override;
  void on_batch_end(Training& training, const Logs& logs) override;
  void on_train_end(Training& training) override;
  void on_interrupt(Training& training) override;

 private:
  friend class detail::FitLoop;  // Which saves between epochs.
  void save(Training& training);

  std::string path_;
  BackupAndRestoreOptions options_;
  Location made_at_;
  std::int64_t saved_step_ = 0;
};

}  // namespace candor
