#include "support/support.h"

namespace candor::test {
namespace {

Model compiled_classifier() {
  Sequential model{Input({5}), Dense(8), BatchNorm(), ReLU(), Dense(3, {.activation = "softmax"})};
  model.compile(
      {.optimizer = Adam(), .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
  return model;
}

TEST(TrainOnBatch, MakesTheStepsOfAHandWrittenLoop) {
  for (const Strategy& strategy : {Strategy(), Strategy(MirroredStrategy(devices_under_test(2)))}) {
    const Model model = strategy.scope([] { return Sequential{Input({5}), Dense(2)}; });
    model.compile({.optimizer = Adam(), .loss = "mse"});
    const Model twin = clone_model(model, {.copy_weights = true});
    const Adam optimizer;
    Dice dice(1);
    for (const std::int64_t rows : {7, 1, 4}) {
      const Tensor x = dice.tensor({rows, 5});
      const Tensor y = dice.tensor({rows, 2});
      const Tensor weights = abs(dice.tensor({rows}));
      const Tensor loss = mean(weights * mean(square(twin(x, training) - y), -1));
      optimizer.apply(grad(loss, twin.trainable_variables()));
      EXPECT_NEAR(model.train_on_batch(x, y, weights)["loss"], loss.item(), 1e-5);
    }
    expect_close(model.get_weights()[0], twin.get_weights()[0]);
  }
}

TEST(TrainOnBatch, LogsMetricsAndRaisesNoAlarmForOneClassOrConstantRows) {
  const Model model = compiled_classifier();
  EXPECT_THAT(model.train_on_batch(Dice(1).tensor({16, 5}), zeros({16}, DType::int32)).keys(),
              ElementsAre("loss", "accuracy"));
  model.train_on_batch(ones({2, 5}), Tensor({0, 1}, {2}));
  EXPECT_EQ(model.optimizer().iterations(), 2);
}

TEST(TrainOnBatch, RefusesABadBatchAndChangesNothing) {
  const Model model = compiled_classifier();
  const std::vector<float> before = flat_weights(model);
  const Tensor x = Dice(1).tensor({4, 5});
  const Tensor y({0, 1, 2, 0}, {4});
  expect_error("label-encoding", {"train_on_batch"},
               [&] { model.train_on_batch(x, to_categorical(y, 3)); });
  expect_error("label-range", {"3"}, [&] { model.train_on_batch(x, y + 1); });
  EXPECT_FALSE(errors_of([&] { model.train_on_batch(x / 0, y); }).empty());
  EXPECT_FALSE(errors_of([&] { model.train_on_batch(zeros({0, 5}), zeros({0})); }).empty());
  EXPECT_EQ(flat_weights(model), before);
}

}  // namespace
}  // namespace candor::test
