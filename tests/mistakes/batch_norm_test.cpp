#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

Model normalized(const Attempt& attempt, const BatchNormOptions& options,
                 Location where = Location::current()) {
  const auto layers = [&]() -> std::vector<Layer> {
    return {Dense(8), BatchNorm(options, where), ReLU(), Dense(2, {.activation = "softmax"})};
  };
  const Model model = attempt.model({4}, layers);
  model.compile({.optimizer = Adam({.learning_rate = 0.03}), .loss = sparse_crossentropy});
  return model;
}

TEST(BatchNormMistake, 1FrozenBeforeItWasTrained) {
  const Batch data = table_of(2);
  const Told told{"batch-norm-frozen", "model.fit", {"batch_norm'", "mean of 0", "unfreeze"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = normalized(attempt, {.momentum = 0.5});
    if (attempt.fixed) model.fit(data.x, data.y, quietly);
    const InnerLayer frozen = model.get_layer("batch_norm");
    frozen.set_trainable(false);
    model.build({4});
    const std::vector<float> before = flat_weights(frozen);
    model.fit(data.x, data.y, quietly);
    EXPECT_EQ(flat_weights(frozen), before);
  });
}

TEST(BatchNormMistake, 2TooFewStepsForTheMomentum) {
  const Batch data = table_of(2, 128);
  const Told told{"batch-norm-lag", "model.fit", {"batch_norm'", "50 steps", "0.99", "61%"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = normalized(attempt, {.momentum = attempt.fixed ? 0.8 : 0.99});
    model.fit(data.x, data.y, {.batch_size = 128, .epochs = 50, .verbose = 0});
  });
}

TEST(BatchNormMistake, 2StatisticsOfOtherData) {
  const Batch data = table_of(2, 128);
  const Told told{"batch-norm-lag", "model.fit", {"with the stored ones", "batch_norm'"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = normalized(attempt, {.momentum = attempt.fixed ? 0.5 : 0.999});
    model.get_layer("batch_norm").non_trainable_variables()[0].assign(full({8}, 3));
    model.fit(data.x, data.y, {.epochs = 15, .verbose = 0});
  });
}

TEST(BatchNormMistake, 3PyTorchsMomentum) {
  const Batch data = table_of(2, 256);
  const Told told{"batch-norm-momentum", "normalized(", {"0.1", "moving = momentum", "write 0.9"}};
  expect_warned(told, [&](const Attempt& attempt) {
    normalized(attempt, {.momentum = attempt.fixed ? 0.9 : 0.1}).fit(data.x, data.y, quietly);
  });
  expect_error("invalid-argument", {"momentum", "1.5"}, [] { BatchNorm({.momentum = 1.5}); });
}

TEST(BatchNormMistake, 4OneValueForEachChannel) {
  const Dataset rows(table_of(2, 161));
  const BatchNormOptions options{.momentum = 0.8};
  expect_warned({"batch-norm-one-value",
                 "model.fit",
                 {"batch_norm'", "161 rows in batches of 16", "becomes beta", "drop_remainder"}},
                [&](const Attempt& attempt) {
                  const Model model = normalized(attempt, options);
                  model.fit(rows.batch(16, {.drop_remainder = attempt.fixed}), quietly);
                });
  expect_stopped({"batch-norm-one-value", "model.fit", {"batch_norm'", "every batch", "1 row"}},
                 [&](const Attempt& attempt) {
                   const Model model = normalized(attempt, options);
                   const WarningActionScope also_true("small-batch");
                   model.fit(rows.take(64).batch(attempt.fixed ? 16 : 1), quietly);
                 });
  expect_warned({"batch-norm-one-value", "Attempt::loop", {"batch_norm'"}},
                [&](const Attempt& attempt) {
                  const Model model = normalized(attempt, options);
                  const auto loss = [&](const Batch& b, const Context&) {
                    return square(model(b.x, training));
                  };
                  Attempt::loop(model, rows.batch(16, {.drop_remainder = attempt.fixed}), loss);
                });
}

}  // namespace
}  // namespace candor::test
