#include <limits>
#include <sstream>

#include "fit/progress.h"
#include "support/support.h"

namespace candor::test {
namespace {

/// y = x for one feature, with an optimizer that leaves it so: every figure can be worked by hand.
Model identity(const Losses& loss = "mse", const std::vector<Metric>& metrics = {}) {
  Model model = Sequential{Input({1}), Dense(1, {.kernel_initializer = "ones"})};
  model.compile({.optimizer = SGD({.learning_rate = 0}), .loss = loss, .metrics = metrics});
  return model;
}

Tensor column(std::initializer_list<double> values) { return {values, {std::ssize(values), 1}}; }

TEST(Fit, AveragesOverExamplesAndSplitsOffTheTail) {
  const History history =
      identity("mse", {"mae"})
          .fit(column({1, 2, 3, 10}), zeros({4}),
               {.batch_size = 2, .epochs = 2, .verbose = 0, .validation_split = 0.25});
  EXPECT_THAT(history.keys(), ElementsAre("loss", "mae", "val_loss", "val_mae"));
  expect_values(Tensor(history["loss"], {2}), {14 / 3.0, 14 / 3.0});
  EXPECT_THAT(history["val_mae"], ElementsAre(10, 10));
  expect_error("unknown-name", {"'val_accuracy'", "loss, mae, val_loss, val_mae"},
               [&] { history["val_accuracy"]; });
}

TEST(Fit, WeighsExamplesAndAddsPenalties) {
  const Sequential model{
      Input({1}), Dense(1, {.kernel_initializer = Constant(2), .kernel_regularizer = L2(0.25)})};
  model.compile({.optimizer = SGD({.learning_rate = 0.1}), .loss = "mse"});
  const Tensor x = column({1, 2});
  const Tensor weights({3.0, 0.0}, {2});
  EXPECT_EQ(model.evaluate(x, zeros({2}), {.sample_weight = weights})["loss"], 3 * 4 / 2 + 1);
  model.fit(x, zeros({2}), {.verbose = 0, .sample_weight = weights});
  expect_values(model.variables()[0], {2 - 0.1 * (6 + 1)});
}

TEST(Fit, TakesDatasetsAndStepsPerEpoch) {
  const Dataset rows(column({1, 2, 3, 4}), zeros({4}));
  const Model model = identity("mae");
  const History history = model.fit(
      rows.repeat().batch(1),
      {.epochs = 3, .verbose = 0, .validation_data = rows.batch(3), .steps_per_epoch = 3});
  expect_values(Tensor(history["loss"], {3}), {2, 7 / 3.0, 8 / 3.0});
  EXPECT_THAT(history["val_loss"], ::testing::Each(2.5));
  EXPECT_EQ(model.optimizer().iterations(), 9);
  expect_values(model.predict(rows.batch(3)), {1, 2, 3, 4});
  EXPECT_EQ(model.predict(zeros({0, 1})).shape(), (Shape{0, 1}));
}

TEST(Fit, TakesTheUsersOwnLossAndMetric) {
  const auto cubed = [](const Tensor& y_true, const Tensor& y_pred) {
    return pow(y_pred - y_true, 3);
  };
  const Logs logs = identity(cubed, {Metric("cubed", cubed)}).evaluate(column({2, 4}), ones({2}));
  EXPECT_EQ(logs["loss"], 14);
  EXPECT_EQ(logs["cubed"], 14);
}

TEST(Fit, LearnsWithSeveralInputsAndOutputs) {
  const Tensor a = Input({2});
  const Tensor b = Input({1});
  const Tensor hidden = Dense(16, {.activation = "tanh"})(Concatenate()({a, b}));
  const Model model({a, b}, {Dense(1, {.name = "sum"})(hidden),
                             Dense(1, {.activation = "sigmoid", .name = "sign"})(hidden)});
  model.compile({.optimizer = Adam({.learning_rate = 0.02}),
                 .loss = {"mse", "binary_crossentropy"},
                 .loss_weights = {2, 1},
                 .metrics = {Metric("accuracy").for_output(1)}});
  Dice dice(1);
  const Tensors x{dice.tensor({256, 2}), dice.tensor({256, 1})};
  const Tensors y{sum(x[0], 1), x[1] > 0};
  model.fit(x, y, {.epochs = 25, .verbose = 0});
  const Logs logs = model.evaluate(x, y);
  EXPECT_THAT(logs.keys(), ElementsAre("loss", "sum_loss", "sign_loss", "sign_accuracy"));
  EXPECT_NEAR(logs["loss"], 2 * logs["sum_loss"] + logs["sign_loss"], 1e-6);
  EXPECT_LT(logs["sum_loss"], 0.02);
  EXPECT_GT(logs["sign_accuracy"], 0.95);
  EXPECT_EQ(model.predict(x)[1].shape(), (Shape{256, 1}));
  expect_error("output-count", {"2 outputs", "1 target"}, [&] { model.evaluate(x, y[0]); });
}

TEST(Fit, RunsASubclassedModelsCodeOnEveryStep) {
  struct Counting : MultiModule {
    Dense dense = add("dense", Dense(1));
    std::vector<bool> modes;
    Tensors call(const Tensors& x, const Context& ctx) override {
      modes.push_back(ctx.training());
      return dense(max(x[0]).item() > 0 ? x[0] : x[1], ctx);
    }
  };
  const auto module = std::make_shared<Counting>();
  const Model model(module);
  model.compile({.loss = "mse"});
  model.fit({ones({4, 1}), ones({4, 1})}, ones({4}), {.batch_size = 2, .verbose = 0});
  model.predict({ones({1, 1}), ones({1, 1})});
  // The dry run, the experiments' two trials, the two steps and the prediction.
  EXPECT_THAT(module->modes, ElementsAre(true, true, false, true, true, false));
}

std::vector<float> weights_after_training(std::uint64_t seed) {
  set_seed(seed);
  Dice dice(1);
  const Dataset batches =
      Dataset(dice.tensor({200, 16, 16, 3}), dice.labels({200}, 4))
          .shuffle()
          .batch(64)
          .map([](const Batch& b) { return Batch{random_crop(random_flip(b.x), 16, {2}), b.y}; })
          .prefetch();
  const Sequential model{
      Conv2D(16, 3), BatchNorm(), ReLU(),       MaxPool2D(),
      Conv2D(8, 3),  Flatten(),   Dropout(0.3), Dense(4, {.activation = "softmax"})};
  model.compile({.loss = "sparse_categorical_crossentropy"});
  model.fit(batches, {.epochs = 2, .verbose = 0});
  return flat_weights(model);
}

TEST(Fit, OneSeedGivesTheSameWeightsTwice) {
  const WarningActionScope short_run("batch-norm-lag");
  const std::vector<float> first = weights_after_training(7);
  EXPECT_EQ(weights_after_training(7), first);
  EXPECT_NE(weights_after_training(8), first);
}

TEST(Fit, StopsAtANonFiniteStepAndLeavesTheModelUsable) {
  const Model model = identity();
  const Tensor x = column({1, 2, 1e30});
  expect_error("non-finite", {"update 3"}, [&] {
    model.fit(x, zeros({3}), {.batch_size = 1, .verbose = 0, .shuffle = false});
  });
  EXPECT_EQ(model.fit(column({3}), zeros({1}), {.verbose = 0})["loss"].back(), 9);
}

TEST(Fit, LeavesTheCallersPendingTensorsAlone) {
  const Variable v(Tensor(2.0));
  const Tensor loss = v * v;
  identity().fit(column({1}), zeros({1}), {.verbose = 0});
  identity().predict(column({1}));
  expect_values(grad(loss, {v})[0], {4});
}

TEST(Fit, NamesMistakesInTheDataAndOptions) {
  const Model model = identity();
  const Tensor x = ones({10, 1});
  const Dataset rows(x, x);
  expect_error("not-compiled", {"compile"}, [&] { Sequential{Dense(1)}.fit(x, x); });
  expect_error("invalid-argument", {"no loss"}, [&] { model.compile({}); });
  expect_error("unknown-name", {"'categorical_crossentropy'?"},
               [&] { model.compile({.loss = "categorical_cross_entropy"}); });
  expect_error("row-count", {"training", "10", "4"}, [&] { model.fit(x, ones({4})); });
  expect_error("row-count", {"validation"},
               [&] { model.fit(x, x, {.validation_data = {x, ones({4})}}); });
  expect_error("target-shape", {"validation targets"},
               [&] { model.fit(x, x, {.validation_data = {x, ones({10, 2})}}); });
  expect_error("invalid-argument", {"validation_split", "20"},
               [&] { model.fit(x, x, {.validation_split = 20}); });
  expect_error("data-exhausted", {"for training"},
               [&] { model.fit(x, x, {.validation_split = 0.95}); });
  expect_error("invalid-argument", {"batch_size"},
               [&] { model.fit(rows.batch(2), {.batch_size = 4}); });
  expect_error("batching", {"never"}, [&] { model.fit(rows); });
  expect_error("batching", {"by 2 and then by 5"}, [&] { model.fit(rows.batch(2).batch(5)); });
  expect_error("endless-data", {"steps_per_epoch"}, [&] { model.fit(rows.repeat().batch(2)); });
  expect_error("output-count", {"0 target"}, [&] { model.fit(Dataset(x).batch(2)); });
  EXPECT_EQ(model.optimizer().iterations(), 0);
}

TEST(Fit, PrintsOneLineAnEpochWhenNotOnATerminal) {
  const auto fit = [](int verbose) {
    return output_of(
        [=] { identity().fit(column({2}), zeros({1}), {.epochs = 2, .verbose = verbose}); });
  };
  EXPECT_THAT(fit(2), has_pattern("^training on [cg]pu:[0-9]+ [^\n]*, 1 step an epoch\n"
                                  "epoch 1/2  [0-9a-z]+  [0-9a-z]+/step  loss=4.0000\n"
                                  "epoch 2/2  [0-9a-z]+  [0-9a-z]+/step  loss=4.0000\n$"));
  EXPECT_EQ(fit(0), "");
}

TEST(Progress, DrawsABarWithAnEtaAndThenReplacesIt) {
  Logs logs;
  logs.entry("loss") = 0.5;
  std::ostringstream screen;
  detail::Progress progress(screen, detail::Progress::Style::bar, "epoch 1/1", 4);
  progress.step([&] { return logs; });
  EXPECT_THAT(screen.str(),
              has_pattern("^\repoch 1/1 \\[===== {15}\\] 1/4  ETA [0-9a-z]+  loss=0.5000"));
  progress.finish(logs);
  EXPECT_THAT(screen.str(), has_pattern("\r\033\\[Kepoch 1/1  .*/step  loss=0.5000\n$"));
}

TEST(Summary, ListsEachLayer) {
  const Sequential model{Input({8, 8, 3}), Conv2D(64, 3), BatchNorm(), Flatten(),
                         Dense(10, {.name = "scores"})};
  EXPECT_EQ(output_of([&] { model.summary(); }),
            "Model 'sequential'\n"
            "Layer                    Output shape        Parameters\n"
            "-------------------------------------------------------\n"
            "conv2d (Conv2D)          (batch, 6, 6, 64)        1,792\n"
            "batch_norm (BatchNorm)   (batch, 6, 6, 64)          256\n"
            "flatten (Flatten)        (batch, 2304)                0\n"
            "scores (Dense)           (batch, 10)             23,050\n"
            "-------------------------------------------------------\n"
            "25,098 parameters: 24,970 trainable, 128 not\n");
}

TEST(Metric, AccumulatesInAHandWrittenLoopWithWeights) {
  const SparseCategoricalAccuracy accuracy;
  const Tensor scores({0.9, 0.1, 0.2, 0.8}, {2, 2});
  for (int i = 0; i < 9; ++i) accuracy.update_state(Tensor({0, 1}, {2}), scores);
  accuracy.update_state(Tensor({1, 1}, {2}), scores, Tensor({5.0, 1.0}, {2}));
  EXPECT_DOUBLE_EQ(accuracy.result(), 19 / 24.0);
  accuracy.reset_state();
  EXPECT_EQ(accuracy.result(), 0);
}

TEST(Loss, IsExactForConfidentPredictionsAndZeroForNoExamples) {
  const Tensor logits({60.0, -60.0}, {1, 2});
  expect_values(SparseCategoricalCrossentropy()(Tensor({1}, {1}), softmax(logits)), {120});
  expect_values(BinaryCrossentropy()(Tensor({0, 1}, {1, 2}), sigmoid(logits)), {60});
  expect_values(MeanSquaredError().per_example(Tensor({1, 2}, {2}), column({3, 3})), {4, 1});
  expect_values(MeanSquaredError()(zeros({0, 2}), zeros({0, 2})), {0});
}

TEST(Loss, FindsTheLogitsBehindAReshape) {
  const Tensor logit({20.0}, {1});
  expect_values(grad(BinaryCrossentropy()(zeros({1}), sigmoid(logit)), logit), {1});
  const Tensor scores({60.0, -60.0}, {1, 1, 2});
  expect_values(SparseCategoricalCrossentropy()(Tensor({1}, {1}), squeeze(softmax(scores), 0)),
                {120});
}

TEST(Fit, TriesTheValidationWeightsBeforeTheFirstUpdate) {
  const Model model = identity("mse", {MeanAbsoluteError()});
  const Tensor x = ones({4, 1});
  expect_error("shape-mismatch", {"sample_weight"},
               [&] { model.fit(x, x, {.validation_data = {x, x, ones({4, 3})}}); });
  EXPECT_EQ(model.optimizer().iterations(), 0);
  for (const double error : model.fit(x, x * 3, {.verbose = 0})["mean_absolute_error"]) {
    EXPECT_EQ(error, 2);
  }
}

TEST(Fit, RejectedDataDoesNotSizeTheModel) {
  const Sequential model{Dense(3, {.activation = softmax})};
  model.compile({.loss = "sparse_categorical_crossentropy"});
  expect_error("target-shape", {"Flatten"}, [&] { model.fit(ones({4, 5, 5}), ones({4})); });
  EXPECT_FALSE(model.built());
  model.fit(ones({4, 25}), ones({4}), {.verbose = 0});
  EXPECT_EQ(model.count_params(), 25 * 3 + 3);
}

}  // namespace
}  // namespace candor::test
