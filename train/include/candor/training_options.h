#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "candor/callback.h"
#include "candor/dataset.h"
#include "candor/decoy.h"
#include "candor/losses.h"
#include "candor/metrics.h"
#include "candor/optimizers.h"
#include "candor/record.h"

// Designated initializers must be written in the order of the fields, which is Keras's.

namespace candor {

/// In place of a Loss, for an output that is not trained on, as Keras's None. It needs no target:
/// `y` can have a tensor for every output, or only for those that have a loss.
struct NoLoss : Loss {
  NoLoss();
};

/// The loss for one named output, and its factor in the model's loss.
struct OutputLoss {
  std::string output;  ///< One of Model::output_names.
  Loss loss;
  double weight = 1;
};

/// One loss for every output, or in braces one for each.
struct Losses {
  Losses() = default;
  Losses(const char* name, Location where = Location::current()) : each(1, Loss(name, where)) {}
  template <class T>
    requires(std::is_convertible_v<const T&, Loss> && !std::is_convertible_v<const T&, const char*>)
  Losses(const T& loss) : each(1, loss) {}
  Losses(std::initializer_list<Loss> losses) : each(losses) {}
  Losses(std::vector<Loss> losses) : each(std::move(losses)) {}

  /// As in `Losses::by_name({{"price", "mse"}, {"size", "mae", 0.5}})`. Other outputs have NoLoss.
  static Losses by_name(std::vector<OutputLoss> losses);

  std::vector<Loss> each;
  std::vector<OutputLoss> named;
};

/// A model's inputs or targets by their names, as in `{{"image", a}, {"size", b}}`, or in order.
struct NamedTensors {
  NamedTensors() = default;
  NamedTensors(std::initializer_list<std::pair<std::string, Tensor>> tensors,
               Location where = Location::current());
  NamedTensors(Record<Tensor> tensors) : named(std::move(tensors)) {}
  NamedTensors(const Tensor& only) : ordered(only) {}
  NamedTensors(Tensors tensors) : ordered(std::move(tensors)) {}
  NamedTensors(std::initializer_list<Tensor> tensors) : ordered(tensors) {}

  Record<Tensor> named;
  Tensors ordered;
};

class Model;

/// One replica's step on its rows of a batch, in place of the usual one. `ctx` is in training mode
/// for a train step. Each result is logged as its mean over the epoch's examples, and is one of:
///
/// - "loss", or anything else made by compute_average_loss: a scalar, summed over the replicas.
/// - Any other scalar: a mean over this replica's rows.
/// - A value for each example.
using StepFunction =
    std::function<Results(const Model& model, const Batch& shard, const Context& ctx)>;

struct CompileOptions {
  Optimizer optimizer = RMSprop();
  Losses loss{};
  std::vector<double> loss_weights{};  ///< One for each output; 1 by default.
  std::vector<Metric> metrics{};
  /// How many steps fit makes between calls of on_batch_end. It changes no result.
  std::int64_t steps_per_execution = 1;
  /// For a train_step that uses several. They are saved with the model.
  std::vector<Optimizer> other_optimizers{};
  StepFunction train_step{};  ///< What fit runs. With one, the loss may be left out.
  StepFunction test_step{};   ///< What evaluate and validation run.
  /// Metrics in which each example counts by its sample weight and its class's weight.
  std::vector<Metric> weighted_metrics{};
  decoy::Metric metric{};
  decoy::Misspelt<decoy::optimizer> optimiser{};
  decoy::Misspelt<decoy::loss> losses{};
  decoy::Lr lr{};
  decoy::Lr learning_rate{};
};

/// `{x, y}`, `{x, y, sample_weight}`, a Batch, or a batched Dataset.
struct ValidationData {
  ValidationData() = default;
  ValidationData(const Tensors& x, const Tensors& y, const Tensor& sample_weight = {})
      : rows(Batch{x, y, sample_weight}) {}
  ValidationData(const Batch& data) : rows(data) {}
  ValidationData(const Dataset& data) : batches(data) {}

  std::optional<Batch> rows;
  std::optional<Dataset> batches;
};

/// Classes and their weights, as in `{{0, 1.0}, {1, 5.0}}`. One that is left out weighs 1.
using ClassWeights = std::vector<std::pair<int, double>>;

struct FitOptions {
  std::optional<std::int64_t> batch_size{};  ///< 32 by default. A Dataset brings its own.
  std::int64_t epochs = 1;
  /// 0 prints nothing, 2 a line for each epoch, and 1 a progress bar too on a terminal.
  int verbose = 1;
  std::vector<CallbackHandle> callbacks{};
  /// The share of the rows, taken from the end before any shuffling, to validate on.
  double validation_split = 0;
  ValidationData validation_data{};
  bool shuffle = true;          ///< For tensors. A Dataset is used in its own order.
  ClassWeights class_weight{};  ///< For the training loss. It multiplies any sample weight.
  Tensor sample_weight{};
  std::int64_t initial_epoch = 0;  ///< Training goes from this epoch up to `epochs`.
  /// By default an epoch is one pass. With this, each epoch goes on where the last one stopped.
  std::optional<std::int64_t> steps_per_epoch{};
  std::optional<std::int64_t> steps_per_execution{};  ///< In place of compile's.
  /// Validates on only the first so many batches. The data may then be endless.
  std::optional<std::int64_t> validation_steps{};
  std::int64_t validation_freq = 1;  ///< Validates after every so many epochs.
  decoy::Misspelt<decoy::batch_size> batch{};
  decoy::Misspelt<decoy::batch_size> batchsize{};
  decoy::Misspelt<decoy::epochs> epoch{};
  decoy::Misspelt<decoy::callbacks> callback{};
  decoy::Misspelt<decoy::validation_split> val_split{};
  decoy::Lr lr{};
  decoy::Lr learning_rate{};
};

struct EvaluateOptions {
  std::optional<std::int64_t> batch_size{};
  int verbose = 0;
  Tensor sample_weight{};
};

struct PredictOptions {
  std::optional<std::int64_t> batch_size{};
};

struct WeightFileOptions {
  bool optimizers = false;  ///< The compiled optimizers' moments, step counts and rates too.
};

struct LoadWeightsOptions {
  bool optimizers = false;          ///< As in WeightFileOptions. It goes with none of the rest.
  bool partial = false;             ///< Allows weights that only the file or only the model has.
  std::vector<std::string> skip{};  ///< Layers, by name or path, that keep their present weights.
  /// Loads the file's weights whose paths start with this, such as "base/", into the model's that
  /// start with model_prefix.
  std::string file_prefix{};
  std::string model_prefix{};
};

/// The paths of weights.
struct LoadedWeights {
  std::vector<std::string> loaded;
  std::vector<std::string> missing;  ///< The model's others.
  std::vector<std::string> unused;   ///< The file's others.
};

struct CloneOptions {
  bool copy_weights = false;  ///< Starts from the model's present values, in place of new ones.
};

struct LoadOptions {
  bool compile = true;  ///< As it was compiled, with the optimizers' state.
  /// For load_keras: carry masks through recurrent layers, even if the Keras that saved the model
  /// did not.
  bool keep_masks = false;
};

}  // namespace candor
