#include "distribute/scenario.h"

#include <algorithm>
#include <bit>

namespace candor::test {
namespace {

constexpr double replica_tolerance = 1e-4;

struct LazyClassifier : Module {
  Flatten flatten = add("flatten", Flatten());
  Dense hidden = add("hidden", Dense(24, {.use_bias = false, .kernel_regularizer = L2(0.02)}));
  BatchNorm norm = add("norm", BatchNorm({.momentum = 0.8, .synchronized = true}));
  Dropout dropout = add("dropout", Dropout(0.25, {.seed = 5}));
  Dense out = add("out", Dense(3));

  Tensor call(const Tensor& x, const Context& ctx) override {
    const Tensor noisy = ctx.training() ? x + random_normal(x.shape(), {.stddev = 0.05}) : x;
    return out(dropout(tanh(norm(hidden(flatten(noisy, ctx), ctx), ctx)), ctx), ctx);
  }
};

Outcome outcome_of(const Model& model, History history, Logs evaluation) {
  expect_identical_copies(model.strategy(), model.variables());
  return {std::move(history), std::move(evaluation),
          model.predict(scenario_data(3, 11).x, {.batch_size = 5}), model.get_weights()};
}

}  // namespace

Batch scenario_data(unsigned seed, int rows) {
  Dice dice(seed);
  const Tensor images = dice.tensor({rows, 6, 6, 3});
  return {images, argmax(mean(images, {1, 2})), dice.tensor({rows}) + 1.5};
}

Model scenario_model() {
  return Sequential{Input({6, 6, 3}),
                    Conv2D(5, 3, {.use_bias = false, .kernel_regularizer = L2(0.01)}),
                    BatchNorm({.momentum = 0.8, .synchronized = true}),
                    ReLU(),
                    MaxPool2D(2),
                    Flatten(),
                    Dropout(0.3),
                    Dense(3, {.activation = "softmax", .kernel_regularizer = L2(0.01)})};
}

Outcome fit_scenario(const Strategy& strategy) {
  set_seed(7);
  const Model model = strategy.scope(scenario_model);
  model.compile({.optimizer = Adam({.learning_rate = 0.01}),
                 .loss = "sparse_categorical_crossentropy",
                 .metrics = {"accuracy", SparseCategoricalCrossentropy()}});
  const Dataset batches = Dataset(scenario_data()).shuffle().batch(16).map([](const Batch& batch) {
    return Batch{random_flip(batch.x), batch.y, batch.sample_weight};
  });
  const Batch held_out = scenario_data(2, 19);
  const History history =
      model.fit(batches, {.epochs = 3, .verbose = 0, .validation_data = held_out});
  return outcome_of(model, history, model.evaluate(held_out.x, held_out.y, {.batch_size = 9}));
}

Outcome loop_scenario(const Strategy& strategy) {
  const WarningActionScope last_batch_of_one("batch-norm-one-value");
  set_seed(8);
  const Model model = strategy.scope([] { return Model(LazyClassifier()); });
  const SGD optimizer = strategy.scope(
      [] { return SGD({.learning_rate = 0.1, .momentum = 0.9, .global_clipnorm = 1.0}); });
  const Metric accuracy = strategy.scope([] { return SparseCategoricalAccuracy(); });
  const SparseCategoricalCrossentropy cross_entropy({.from_logits = true});
  const auto step = [&](const Batch& shard, const Context& ctx) {
    const Tensor logits = model(shard.x, ctx.with_training(true));
    accuracy.update_state(shard.y, logits, shard.sample_weight);
    Tensor loss = compute_average_loss(cross_entropy.per_example(shard.y, logits), ctx,
                                       {.sample_weight = shard.sample_weight}) +
                  scale_regularization_loss(model.regularization_loss(), ctx);
    optimizer.apply(grad(loss, model.trainable_variables()), ctx);
    return loss;
  };

  History history;
  const Dataset batches = Dataset(scenario_data()).shuffle().batch(16);
  for (int epoch = 0; epoch < 3; ++epoch) {
    accuracy.reset_state();
    for (const auto& batch : strategy.distribute(batches)) {
      history.entry("loss").push_back(
          strategy.reduce(Reduce::sum, strategy.run(step, batch)).item());
    }
    history.entry("accuracy").push_back(accuracy.result());
  }
  EXPECT_EQ(optimizer.iterations(), 15);
  return outcome_of(model, history, {});
}

void expect_same_outcome(const Outcome& actual, const Outcome& expected) {
  ASSERT_EQ(actual.history.keys(), expected.history.keys());
  for (const auto& [name, values] : expected.history) {
    EXPECT_THAT(actual.history[name],
                testing::Pointwise(testing::DoubleNear(replica_tolerance), values))
        << name;
  }
  ASSERT_EQ(actual.evaluation.keys(), expected.evaluation.keys());
  for (const auto& [name, value] : expected.evaluation) {
    EXPECT_NEAR(actual.evaluation[name], value, replica_tolerance) << name;
  }
  const auto expect_near = [](const Tensor& a, const Tensor& b) {
    ASSERT_EQ(a.shape(), b.shape());
    EXPECT_LE(max(abs(a - b)).item(), replica_tolerance);
  };
  expect_near(actual.predictions, expected.predictions);
  ASSERT_EQ(actual.weights.size(), expected.weights.size());
  for (std::size_t i = 0; i < expected.weights.size(); ++i) {
    expect_near(actual.weights[i], expected.weights[i]);
  }
}

void expect_identical_copies(const Strategy& strategy, const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    const Tensor copies =
        strategy.gather(strategy.run([&](const Context&) { return reshape(variable, {1, -1}); }));
    ASSERT_EQ(copies.shape()[0], strategy.num_replicas());
    std::vector<std::uint32_t> bits;
    for (const float value : copies.to_vector()) {
      bits.push_back(std::bit_cast<std::uint32_t>(value));
    }
    EXPECT_TRUE(std::equal(bits.begin() + copies.shape()[1], bits.end(), bits.begin()))
        << variable.path();
  }
}

}  // namespace candor::test
