#pragma once

#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <vector>

#include "candor/diagnosis.h"
#include "candor/diagnostics.h"
#include "candor/history.h"
#include "candor/layer.h"
#include "candor/strategy.h"
#include "candor/training_options.h"

namespace candor {

namespace detail {
struct Compiled;
class Chain;
struct Experience;
struct ModelAccess;
struct ModelCalls;
}  // namespace detail

/// A layer that can be trained. It is a cheap handle: copies share the weights and what compile
/// set. Several threads may predict, evaluate or save at once. While one is in compile, fit or
/// load_weights, all these calls fail on the others, with "model-in-use"; while a callback of
/// fit runs, only those that change the model do.
class Model : public Layer {
 public:
  /// A functional model: the layers and ops that lead from the Inputs to the outputs.
  Model(const Tensors& inputs, const Tensors& outputs, Location where = Location::current());

  /// A subclassed model. It builds from the first data that it meets.
  template <IsModule M>
  explicit Model(M&& module, Location where = Location::current())
      : Model(Layer(std::forward<M>(module), where)) {}
  template <IsModule M>
  explicit Model(std::shared_ptr<M> module, Location where = Location::current())
      : Model(Layer(std::move(module), where)) {}
  explicit Model(const Layer& layer);

  /// Makes the weights, for examples of this shape, without any data.
  void build(const Shape& example, Location where = Location::current()) const;

  /// The ends of a functional or Sequential model, to make other models from: see InnerLayer.
  Tensors input(Location where = Location::current()) const;
  Tensors output(Location where = Location::current()) const;

  /// The names of its Inputs, and of the layers that make its outputs. Where there are none, they
  /// are "input_0", "output_0" and so on.
  std::vector<std::string> input_names(Location where = Location::current()) const;
  std::vector<std::string> output_names(Location where = Location::current()) const;

  /// Puts data that has those names in order, for a Dataset or for validation_data. fit, evaluate
  /// and predict take it by name as it is.
  Batch batch_of(const NamedTensors& x, const NamedTensors& y = {},
                 Location where = Location::current()) const;
  /// As in `model.named_outputs(model.predict(x))["price"]`.
  Record<Tensor> named_outputs(const Tensors& outputs, Location where = Location::current()) const;

  /// Prints each layer with its output's shape and its weight count, by default to the chief's
  /// output: see set_output_sink.
  void summary(Location where = Location::current()) const;
  void summary(std::ostream& stream, Location where = Location::current()) const;

  /// Sets what fit and evaluate use, in place of anything set before. The weights are kept.
  ///
  ///     model.compile({.optimizer = Adam(), .loss = "mse", .metrics = {"mae"}});
  ///
  /// The loss that is minimized is the sum of loss_weights[i] * loss[i](y[i], output[i]) over the
  /// outputs, plus the layers' penalties and what they give to add_loss.
  ///
  /// Options:
  /// - optimizer: an Optimizer, or its name. RMSprop by default.
  /// - loss: a Loss, its name or a function (y_true, y_pred), or in braces one for each output, or
  ///   Losses::by_name. NoLoss stands for none. Only with a step of your own can it be left out.
  /// - loss_weights: a factor for each output's loss. 1 by default.
  /// - metrics: Metrics, or their names, to log beside the loss. None by default.
  /// - steps_per_execution: the steps between calls of on_batch_end. 1 by default.
  /// - other_optimizers: those that a train_step also uses, so that they are saved too.
  /// - train_step, test_step: steps of your own, for fit and for evaluate: see StepFunction.
  /// - weighted_metrics: more metrics, which heed sample_weight and class_weight. One that has the
  ///   name of one of `metrics` is logged with "weighted_" in front.
  void compile(CompileOptions options, Location where = Location::current()) const;
  Optimizer optimizer(Location where = Location::current()) const;
  /// That one, and then compile's other_optimizers.
  std::vector<Optimizer> optimizers(Location where = Location::current()) const;

  /// The one in whose scope its layers were made, on which fit, evaluate and predict run. The
  /// optimizer and the metrics given to compile need not be made there.
  Strategy strategy() const;

  /// The compiled losses and metrics of a batch, for a step of your own to use and to return.
  /// "loss" is the one to give to grad: this replica's share, with the penalties and added losses.
  Results measure(const Batch& shard, const Tensors& predictions, const Context& ctx,
                  Location where = Location::current()) const;

  /// Every error and warning that fit would give before its first update. It throws no Error, and
  /// changes no weight. It builds the model, and makes the folders that callbacks will write to.
  std::vector<Diagnostic> check(const Tensors& x, const Tensors& y, const FitOptions& options = {},
                                Location where = Location::current()) const;
  std::vector<Diagnostic> check(const Dataset& batches, const FitOptions& options = {},
                                Location where = Location::current()) const;

  /// For when a model does not learn: all that check finds, the scale of each layer's values and
  /// gradient, a sweep of the learning rate, and an attempt to overfit one batch.
  ///
  ///     std::cout << model.diagnose(x, y, {.batch_size = 64}).text();
  ///
  /// The arguments are fit's. It makes a few hundred steps, with no callbacks, and then takes them
  /// back, so a later fit gives what it would have given. Like check, it builds the model and
  /// throws no Error. Other threads cannot use the model meanwhile.
  Diagnosis diagnose(const Tensors& x, const Tensors& y, const FitOptions& options = {},
                     Location where = Location::current()) const;
  Diagnosis diagnose(const Dataset& batches, const FitOptions& options = {},
                     Location where = Location::current()) const;

  /// Trains the compiled model. It starts with those checks: it gives the warnings, and throws the
  /// errors as one.
  ///
  ///     History history = model.fit(x, y, {.epochs = 10, .validation_split = 0.1});
  ///
  /// `x` and `y` are the inputs and the targets, with one example in each row, and in braces if the
  /// model has several. `batches` is a batched Dataset of both.
  ///
  /// Options; batch_size, validation_split, shuffle and sample_weight are for tensors only:
  /// - batch_size: the rows of one step, on all replicas together. 32 by default.
  /// - epochs: the epoch to stop at. 1 by default.
  /// - verbose: 0 for no output, 2 for a line an epoch, and 1, the default, for a bar as well.
  /// - callbacks: called in their order, but BackupAndRestore last.
  /// - validation_split: the share of the rows, from the end, that is held out. 0 by default.
  /// - validation_data: `{x, y}` or a Dataset, evaluated after each epoch, in place of a split.
  /// - shuffle: whether each epoch takes the rows in a new order. True by default.
  /// - class_weight, sample_weight: factors of the loss, for each class and for each row.
  /// - initial_epoch: the epoch to start at, counted from 0. 0 by default.
  /// - steps_per_epoch: by default, one pass over the data.
  /// - steps_per_execution: in place of compile's.
  /// - validation_steps: the most batches to validate on. All by default.
  /// - validation_freq: validates after every so many epochs. 1 by default. Callbacks that watch
  ///   the validation count only those epochs.
  ///
  /// Returns each epoch's "loss" and metrics by name, and the validation's as "val_loss" and so on.
  History fit(const Tensors& x, const Tensors& y, const FitOptions& options = {},
              Location where = Location::current()) const;
  History fit(const Dataset& batches, const FitOptions& options = {},
              Location where = Location::current()) const;

  /// Makes one update on all these rows, and returns their loss and metrics from before it. For
  /// data that arrives a batch at a time. It checks the batch as fit does, but knows nothing of a
  /// whole run.
  Logs train_on_batch(const Tensors& x, const Tensors& y, const Tensor& sample_weight = {},
                      Location where = Location::current()) const;

  /// The loss and the metrics in inference mode, as means over all the examples. It changes no
  /// weight. The data is as for fit.
  ///
  ///     double accuracy = model.evaluate(x, y)["accuracy"];
  ///
  /// Options; batch_size and sample_weight are for tensors only:
  /// - batch_size: the rows of one step. 32 by default.
  /// - verbose: as for fit, but 0 by default.
  /// - sample_weight: a factor of the loss for each row.
  Logs evaluate(const Tensors& x, const Tensors& y, const EvaluateOptions& options = {},
                Location where = Location::current()) const;
  Logs evaluate(const Dataset& batches, const EvaluateOptions& options = {},
                Location where = Location::current()) const;

  /// The outputs in inference mode, computed a batch at a time. It needs no compile.
  ///
  ///     Tensor classes = argmax(model.predict(x), -1);
  ///
  /// `x` has one example in each row, and is in braces if the model has several inputs. Of
  /// `batches`, only the inputs are used. The one option, batch_size, is 32 by default.
  ///
  /// Returns a tensor for each output, with a row for each example, in their order. They have no
  /// history: for gradients, call the model itself, as in `model(x, ctx)`.
  Tensors predict(const Tensors& x, const PredictOptions& options = {},
                  Location where = Location::current()) const;
  Tensors predict(std::initializer_list<Tensor> x, const PredictOptions& options = {},
                  Location where = Location::current()) const {
    return predict(Tensors(x), options, where);
  }
  Tensors predict(const Dataset& batches, Location where = Location::current()) const;

  // The same three for data by name. As templates, they give way wherever those above fit.
  template <class = void>
  History fit(const NamedTensors& x, const NamedTensors& y, const FitOptions& options = {},
              Location where = Location::current()) const {
    const Batch rows = batch_of(x, y, where);
    return fit(rows.x, rows.y, options, where);
  }
  template <class = void>
  Logs evaluate(const NamedTensors& x, const NamedTensors& y, const EvaluateOptions& options = {},
                Location where = Location::current()) const {
    const Batch rows = batch_of(x, y, where);
    return evaluate(rows.x, rows.y, options, where);
  }
  template <class = void>
  Tensors predict(const NamedTensors& x, const PredictOptions& options = {},
                  Location where = Location::current()) const {
    return predict(batch_of(x, {}, where).x, options, where);
  }

  /// Writes the layers, the weights, what compile was given and the optimizers' state to one
  /// safetensors file, all of it or none. With several workers, only the chief writes.
  void save(const std::string& path, Location where = Location::current()) const;
  void save_weights(const std::string& path, const WeightFileOptions& options = {},
                    Location where = Location::current()) const;

  /// From a file of either kind, by the weights' paths. It builds the model if need be, and changes
  /// nothing unless all that it is asked for fit.
  LoadedWeights load_weights(const std::string& path, const LoadWeightsOptions& options = {},
                             Location where = Location::current()) const;

  // These only say, when the program is compiled, that a std::vector is not a Tensor.
  template <class X, class Y>
    requires(detail::Numbers<X> || detail::Numbers<Y>)
  History fit(const X& /*x*/, const Y& /*y*/, const FitOptions& /*options*/ = {}) const {
    return decoy::not_a_tensor<X, Y>(), History();
  }
  template <class X, class Y>
    requires(detail::Numbers<X> || detail::Numbers<Y>)
  Logs evaluate(const X& /*x*/, const Y& /*y*/, const EvaluateOptions& /*options*/ = {}) const {
    return decoy::not_a_tensor<X, Y>(), Logs();
  }
  template <detail::Numbers X>
  Tensors predict(const X& /*x*/, const PredictOptions& /*options*/ = {}) const {
    return decoy::not_a_tensor<X>(), Tensors();
  }

 private:
  friend struct detail::ModelAccess;

  /// Fails if compile has not been called.
  const detail::Compiled& compiled() const;

  std::shared_ptr<std::shared_ptr<const detail::Compiled>> compiled_;
  std::shared_ptr<detail::Experience> experience_;
  std::shared_ptr<detail::ModelCalls> calls_;
};

/// The model that Model::save wrote, in the thread's scope. Modules of your own have to be
/// registered first: see register_module. Nothing in the file is ever run.
Model load_model(const std::string& path, const LoadOptions& options = {},
                 Location where = Location::current());

/// An uncompiled model of the same layers, in the thread's scope, with weights of its own from
/// their initializers. What no initializer made is copied: a Normalization's statistics, and a
/// Variable that is used outside any layer. Modules of your own have to be registered first.
///
///     Model target = clone_model(q, {.copy_weights = true});
Model clone_model(const Model& model, const CloneOptions& options = {},
                  Location where = Location::current());

/// Layers in a row. If the first entry is an Input, each layer is built and checked as it is added.
class Sequential : public Model {
 public:
  /// An Input, a layer or a Module.
  class Entry {
   public:
    Entry(const Tensor& input, Location where = Location::current())
        : input_(input), where_(where) {}
    Entry(const Layer& layer, Location where = Location::current())
        : layer_(layer), where_(where) {}
    Entry(const InnerLayer& layer, Location where = Location::current())
        : Entry(Layer(layer, where), where) {}
    template <IsModule M>
    Entry(M&& module, Location where = Location::current())
        : Entry(Layer(std::forward<M>(module), where), where) {}
    template <IsModule M>
    Entry(std::shared_ptr<M> module, Location where = Location::current())
        : Entry(Layer(std::move(module), where), where) {}

   private:
    friend class Sequential;
    Tensor input_;
    std::optional<Layer> layer_;
    Location where_;
  };

  Sequential(std::initializer_list<Entry> entries = {}, Location where = Location::current());

  void add(const Entry& entry) const;

 private:
  explicit Sequential(const std::shared_ptr<detail::Chain>& chain);

  std::shared_ptr<detail::Chain> chain_;
};

}  // namespace candor
