#include <fstream>
#include <sstream>

#include "support/support.h"

// Cutting and cloning models, names, and the options of compile and fit.

namespace candor::test {
namespace {

Layer tanh_dense(std::int64_t units, const std::string& name) {
  return Dense(units, {.activation = "tanh", .name = name});
}

TEST(Cutting, GivesBothHalvesOfEveryKindOfModel) {
  const Layer a = tanh_dense(4, "a");
  const Layer b = tanh_dense(4, "b");
  const Layer c = tanh_dense(2, "c");
  const Tensor in = Input({3});
  const Sequential without_input{a, b, c};
  const Tensor x = Dice(1).tensor({5, 3});
  const Tensor whole = without_input(x);
  const Model nested(in, c(Sequential{Model(in, a(in)), b}(in)));
  const TemporaryFolder folder;
  nested.save(folder.path() / "m");
  for (const Model& model :
       std::vector<Model>{Model(in, c(b(a(in)) * 1)), Sequential{in, a, b, c}, without_input,
                          nested, load_model(folder.path() / "m")}) {
    expect_close(Model(model.input(), model.get_layer("a").output())(x), a(x));
    expect_close(Model(model.get_layer("b").input(), model.output())(a(x)), whole);
    expect_close(Sequential{model.get_layer("a"), model.get_layer("b")}(x), b(a(x)));
    expect_close(model.get_layer("a")(x), a(x));

    const Tensors both = Model(model.input(), {model.get_layer("a").output(), model.output()})(x);
    const Tensor middle = a(x);
    expect_close(grad(sum(Model(model.get_layer("a").output(), model.output())(middle)), middle),
                 grad(sum(both[1]), both[0]));
  }
}

TEST(Cutting, MeetsTheTensorsThatTheModelWasMadeFrom) {
  const Tensor in = Input({Shape::any, 3});
  const Tensor out = tanh_dense(2, "b")(tanh_dense(4, "a")(in));
  const Model model(in, out);
  const Model head(model.get_layer("a").output(), out);
  EXPECT_EQ(head.count_params(), 10);
  const Tensor x = Dice(1).tensor({2, 7, 3});
  expect_close(head(Model(in, model.get_layer("a").output())(x)), model(x));
  expect_close(Model(head.input(), head.output())(model.get_layer("a")(x)), model(x));
}

TEST(Cutting, KeepsAnOpOnAWeightAliveAfterAStep) {
  const Variable scale(Tensor(0.5));
  const Tensor in = Input({1});
  const Model model(in, tanh_dense(1, "a")(in * exp(scale)));
  end_step();
  EXPECT_EQ(Model(model.input(), model.get_layer("a").output()).count_params(), 3);
}

struct EverydayNet : Module {
  Dense inner = add("inner", Dense(2, {.kernel_initializer = Constant(3)}));
  Tensor call(const Tensor& x, const Context& ctx) override { return inner(x, ctx); }
};

TEST(Cutting, NamesWhatCannotBeCut) {
  const Layer twice = tanh_dense(2, "twice");
  const Sequential model{Input({2}), twice, twice, EverydayNet()};
  expect_error("invalid-argument", {"2 calls"}, [&] { model.get_layer("twice").output(); });
  EXPECT_EQ(Model(model.get_layer("twice").output(1), model.output()).count_params(), 6);
  expect_error("invalid-model", {"'inner'"}, [&] { model.get_layer("inner").output(); });
  expect_error("invalid-model", {"no Input"}, [] { Model(EverydayNet()).input(); });
  expect_error("not-built", {}, [] { Sequential{Dense(1)}.output(); });
}

TEST(Cloning, UsesTheInitializersAndSharesNothing) {
  register_module<EverydayNet>();
  const Normalization scaling;
  const Tensor x = Dice(1).tensor({8, 4, 2});
  scaling.adapt(x);
  const Sequential model{
      Input({4, 2}),
      scaling,
      Bidirectional(SimpleRNN(1, {.bias_initializer = Constant(2)})),
      Dense(2, {.activation = [](const Tensor& y) { return y * y; }, .name = "frozen"}),
      Lambda([](const Tensors& y) { return y + 1; }),
      EverydayNet()};
  model.get_layer("frozen").set_trainable(false);
  const Tensor before = model.predict(x);
  const Model twin = clone_model(model, {.copy_weights = true});
  expect_close(twin.predict(x), before);
  for (const Variable& weight : model.trainable_variables()) weight.assign(weight * 0);
  expect_close(twin.predict(x), before);

  const Model fresh = clone_model(model);
  expect_values(fresh.get_layer("inner").variables()[0], {3, 3, 3, 3});
  expect_values(fresh.get_layer("backward").variables()[2], {2});
  expect_close(fresh.layers()[0](x), scaling(x));
  EXPECT_NE(flat_weights(fresh.get_layer("frozen")), flat_weights(model.get_layer("frozen")));
  EXPECT_EQ(fresh.trainable_variables().size(), model.trainable_variables().size());
  EXPECT_EQ(clone_model(Sequential{Dense(3)})(zeros({1, 2})).shape(), Shape({1, 3}));
}

TEST(KFold, TestsEachRowOnce) {
  const Tensor rows = arange(11);
  for (const KFoldOptions& options : {KFoldOptions{}, {.shuffle = false}, {.stratify = true}}) {
    std::vector<int> tested;
    for (const auto& [train, test] : k_fold({rows, cast(rows < 3, DType::int32)}, 3, options)) {
      expect_values(sum(train.x) + sum(test.x), {55});
      EXPECT_THAT(test.x.shape()[0], testing::AnyOf(3, 4));
      if (options.stratify) expect_values(sum(test.y), {1});
      for (const int row : test.x.to_vector<int>()) tested.push_back(row);
    }
    EXPECT_EQ(tested == rows.to_vector<int>(), !options.shuffle);
    EXPECT_THAT(tested, testing::UnorderedElementsAreArray(rows.to_vector<int>()));
  }
  expect_error("invalid-argument", {"11"}, [&] { k_fold({rows}, 12); });
}

/// Its outputs are 2 * a, a + b and 3 * b.
Model three_outputs() {
  const Tensor a = Input({1}, {.name = "a"});
  const Tensor b = Input({1}, {.name = "b"});
  const auto times = [](double factor, const char* name) {
    return Dense(1, {.kernel_initializer = Constant(factor), .name = name});
  };
  return Model({a, b}, {times(2, "p")(a), Add({.name = "q"})({a, b}), times(3, "r")(b)});
}

TEST(NamedEnds, OrderTheDataAndTheLosses) {
  const Model made = three_outputs();
  made.compile({.loss = Losses::by_name({{"r", "mae", 0.5}, {"p", "mse"}}),
                .metrics = {Metric("mse").for_output("r")}});
  const TemporaryFolder folder;
  made.save(folder.path() / "m");
  const Tensor one = ones({4, 1});
  for (const Model& model : {made, load_model(folder.path() / "m")}) {
    EXPECT_THAT(model.input_names(), ElementsAre("a", "b"));
    const Logs logs = model.evaluate({{"b", 2 * one}, {"a", one}}, {{"r", one}, {"p", 0 * one}});
    EXPECT_THAT(logs.keys(), ElementsAre("loss", "p_loss", "r_loss", "r_mse"));
    EXPECT_NEAR(logs["loss"], 4 + 0.5 * 5, 1e-6);
    EXPECT_NEAR(logs["r_mse"], 25, 1e-6);
    EXPECT_NEAR(model.evaluate({one, 2 * one}, {0 * one, NAN * one, one})["loss"], 6.5, 1e-6);
    expect_close(model.named_outputs(model.predict({{"b", one}, {"a", 0 * one}}))["r"], 3 * one);
  }
  const History history =
      made.fit({one, one}, {{"p", one}, {"r", one}},
               {.verbose = 0, .validation_data = made.batch_of({one, one}, {one, one})});
  EXPECT_LT(history["val_loss"][0], history["loss"][0]);

  expect_error("unknown-name", {"'c'"}, [&] { made.predict({{"a", one}, {"c", one}}); });
  expect_error("input-count", {"'b'"}, [&] { made.predict({{"a", one}}); });
  expect_error("output-count", {"'r'"}, [&] { made.evaluate({one, one}, {{"p", one}}); });
  expect_error("output-count", {"a loss for 2"}, [&] { made.evaluate({one, one}, one); });
  expect_error("unknown-name", {"'s'"},
               [&] { made.compile({.loss = Losses::by_name({{"s", "mse"}})}); });
  made.compile({.loss = NoLoss()});
  expect_error("invalid-argument", {"no output has a loss"},
               [&] { made.evaluate({one, one}, Tensors()); });
}

TEST(WeightedMetrics, HeedTheWeightsOnAnyNumberOfReplicas) {
  const Tensor x({0.9, 0.8, 0.2, 0.6, 0.7}, {5, 1});
  const Tensor y({1, 0, 0, 1, 0}, {5});
  const Tensor weights({1.0, 2.0, 3.0, 4.0, 0.0}, {5});
  const TemporaryFolder folder;
  for (const int replicas : {1, 2}) {
    const Model model = MirroredStrategy(devices_under_test(replicas)).scope([&] {
      const Sequential made{Input({1}), Dense(1, {.kernel_initializer = Ones()})};
      made.compile({.optimizer = SGD({.learning_rate = 0}),
                    .loss = "mse",
                    .metrics = {"accuracy"},
                    .weighted_metrics = {"accuracy", "precision"}});
      made.save(folder.path() / "m");
      return load_model(folder.path() / "m");
    });
    const Logs logs = model.evaluate(x, y, {.batch_size = 4, .sample_weight = weights});
    EXPECT_NEAR(logs["accuracy"], 0.6, 1e-6);
    EXPECT_NEAR(logs["weighted_accuracy"], 0.8, 1e-6);
    EXPECT_NEAR(logs["precision"], 5.0 / 7, 1e-6);
    EXPECT_NEAR(model.fit(x, y, {.verbose = 0, .class_weight = {{1, 3}}})["weighted_accuracy"][0],
                7.0 / 9, 1e-6);
  }
}

Model line_model(const Optimizer& optimizer) {
  Sequential model{Input({1}), Dense(1, {.use_bias = false, .kernel_initializer = Zeros()})};
  model.compile({.optimizer = optimizer, .loss = "mse"});
  return model;
}

TEST(ValidationPlan, SkipsEpochsAndBatches) {
  const TemporaryFolder folder;
  const Tensor one = ones({2, 1});
  const Dataset endless = Dataset(ones({3, 1}), Tensor({1.0, 3.0, 100.0}, {3})).repeat().batch(1);
  const History history =
      line_model(SGD({.learning_rate = 0}))
          .fit(one, one,
               {.epochs = 9,
                .verbose = 0,
                .callbacks = {EarlyStopping({.patience = 2}), ReduceLROnPlateau({.patience = 1}),
                              CSVLogger(folder.path() / "log"),
                              ModelCheckpoint(folder.path() / "{epoch}-{val_loss:.0f}")},
                .validation_data = endless,
                .validation_steps = 2,
                .validation_freq = 2});
  EXPECT_EQ(history["loss"].size(), 6U);
  EXPECT_THAT(history["val_loss"], ElementsAre(5, 5, 5));
  EXPECT_THAT(history.validated, ElementsAre(1, 3, 5));
  EXPECT_TRUE(std::filesystem::exists(folder.path() / "4-5"));
  std::stringstream table;
  table << std::ifstream(folder.path() / "log").rdbuf();
  EXPECT_THAT(table.str(), HasSubstr("val_loss\n0,1,0,NA\n1,1,0,5\n"));

  const Model model = line_model(SGD());
  expect_error("invalid-argument", {"no data"},
               [&] { model.fit(one, one, {.validation_steps = 1}); });
  expect_error("invalid-argument", {"counts epochs"},
               [&] { model.fit(one, one, {.validation_split = 0.5, .validation_freq = 2}); });
}

struct InterruptsOnce : Callback {
  bool is_armed = false;
  void on_batch_end(Training& run, const Logs& /*logs*/) override {
    if (run.epoch() == 2 && run.step() == 1 && std::exchange(is_armed, false)) run.interrupt();
  }
};

TEST(StepCheckpoints, CountAcrossEpochsAndResume) {
  const Tensor one = ones({3, 1});
  std::vector<std::vector<double>> results;
  for (const bool is_interrupted : {false, true}) {
    const TemporaryFolder folder;
    InterruptsOnce interrupts;
    interrupts.is_armed = is_interrupted;
    const auto run = [&] {
      return line_model(SGD({.learning_rate = 0.1, .use_ema = true, .ema_momentum = 0.5}))
          .fit(one, one,
               {.batch_size = 1,
                .epochs = 4,
                .verbose = 0,
                .callbacks = {ModelCheckpoint(folder.path() / "{epoch}-{batch}", {.save_freq = 4}),
                              SwapEMAWeights(), interrupts, BackupAndRestore(folder.path())},
                .validation_data = {one, one},
                .validation_freq = 2});
    };
    if (is_interrupted) run();
    const History history = run();
    EXPECT_THAT(history.validated, ElementsAre(1, 3));
    results.push_back(history["val_loss"]);
    std::vector<std::string> files;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      files.push_back(file.path().filename().string());
    }
    EXPECT_THAT(files, testing::UnorderedElementsAre("2-1", "3-2", "4-3"));
  }
  EXPECT_EQ(results[0], results[1]);
  double weight = 0.2;
  double average = weight;
  for (int step = 1; step < 12; ++step) average = (average + (weight += 0.2 * (1 - weight))) / 2;
  EXPECT_NEAR(results[0].back(), (1 - average) * (1 - average), 1e-6);

  const ModelCheckpoint best("best", {.save_best_only = true, .save_freq = 4});
  expect_error("monitor-missing", {"save_freq"},
               [&] { line_model(SGD()).fit(one, one, {.callbacks = {ModelCheckpoint(best)}}); });
}

TEST(AveragedWeights, AreSwappedBackEvenAfterAnError) {
  const Variable weight(Tensor(0.0));
  const SGD optimizer({.learning_rate = 1, .use_ema = true, .ema_momentum = 0.75});
  const auto step = [&] { optimizer.apply(grad(-weight.value(), {weight})); };
  step();
  step();
  optimizer.with_ema_weights([&] { expect_values(weight, {1.25}); });
  expect_error("invalid-axis", {}, [&] { optimizer.with_ema_weights([&] { sum(weight, 3); }); });
  expect_values(weight, {2});
  step();
  optimizer.with_ema_weights([&] { expect_values(weight, {1.25 * 0.75 + 3 * 0.25}); });
  expect_error("invalid-argument", {"use_ema"}, [] { SGD().with_ema_weights([] {}); });

  const Tensor one = ones({200, 1});
  expect_error("invalid-argument", {"use_ema"},
               [&] { line_model(SGD()).fit(one, one, {.callbacks = {SwapEMAWeights()}}); });
  const auto findings = [&](double momentum) {
    return line_model(SGD({.use_ema = true, .ema_momentum = momentum}))
        .check(one, one, {.batch_size = 1});
  };
  EXPECT_THAT(findings(0.999), ElementsAre(testing::Field(&Diagnostic::code, "ema-lag")));
  EXPECT_TRUE(findings(0.95).empty());
}

}  // namespace
}  // namespace candor::test
