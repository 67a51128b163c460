#include <cmath>
#include <numbers>

#include "support/support.h"

namespace candor::test {
namespace {

TEST(Initializers, HaveTheVarianceOfTheirFormula) {
  const Shape kernel{3, 3, 100, 50};
  const double fan_in = 900;
  const double fan_out = 450;
  const auto deviation = [&](const Initializer& initializer) {
    return sqrt(variance(initializer(kernel))).item();
  };
  EXPECT_NEAR(deviation("glorot_uniform") / std::sqrt(2 / (fan_in + fan_out)), 1, 0.02);
  EXPECT_NEAR(deviation("glorot_normal") / std::sqrt(2 / (fan_in + fan_out)), 1, 0.02);
  EXPECT_NEAR(deviation("he_uniform") / std::sqrt(2 / fan_in), 1, 0.02);
  EXPECT_NEAR(deviation("he_normal") / std::sqrt(2 / fan_in), 1, 0.02);
  EXPECT_NEAR(max(abs(GlorotUniform()(kernel))).item(), std::sqrt(6 / (fan_in + fan_out)), 1e-4);
  expect_close(HeNormal(3)({4, 4}), HeNormal(3)({4, 4}), 0);
}

TEST(Regularizers, SumOverTrainableWeightsOnce) {
  const Dense dense(2, {.kernel_initializer = Constant(-2),
                        .bias_initializer = "ones",
                        .kernel_regularizer = L2(0.5),
                        .bias_regularizer = "l1"});
  const Sequential twice{Input({2}), dense, dense};
  expect_values(twice.regularization_loss(), {0.5 * 4 * 4 + 0.01 * 2});
  expect_values(L1L2(0.1, 0.01)(Tensor({-2.0, 3.0}, {2})), {0.1 * 5 + 0.01 * 13});
  dense.set_trainable(false);
  expect_values(twice.regularization_loss(), {0});
}

TEST(Activations, ComeAsLayersNamesOpsOrFunctions) {
  const Tensor x({-1.0, 2.0}, {1, 2});
  expect_values(ReLU()(x), {0, 2});
  expect_values(LeakyReLU()(x), {-0.3, 2});
  expect_values(ELU(2)(x), {2 * std::expm1(-1), 2});
  expect_values(Softmax()(x), {1 / (1 + std::exp(3)), 1 / (1 + std::exp(-3))});
  expect_values(Activation("swish")(x), {-1 / (1 + std::numbers::e), 2 / (1 + std::exp(-2))});
  expect_values(Activation(relu)(x), {0, 2});
  expect_values(Activation([](const Tensor& in) { return in * in; })(x), {1, 4});
}

TEST(Dropout, DrawsANewMaskInTrainingAndNoneInInference) {
  const Tensor x = ones({1, 1000});
  const Dropout dropout(0.25);
  const Tensor first = dropout(x, training);
  EXPECT_NEAR(mean(first == 0).item(), 0.25, 0.05);
  expect_values(max(first), {4 / 3.0});
  EXPECT_NE(first.to_vector(), dropout(x, training).to_vector());
  expect_close(dropout(x, inference), x, 0);

  const Dropout seeded(0.5, {.seed = 4});
  const std::vector<float> mask = seeded(x, training).to_vector();
  EXPECT_EQ(mask, Dropout(0.5, {.seed = 4})(x, training).to_vector());
  EXPECT_NE(mask, seeded(x, training).to_vector());
}

TEST(BatchNormLayer, FollowsEveryCallOfAStepAndIgnoresAnEmptyBatch) {
  const BatchNorm norm({.momentum = 0.5});
  norm(full({2, 1}, 4), training);
  norm(zeros({0, 1}), training);
  norm(full({2, 1}, 8), training);
  end_step();
  expect_values(norm.variables()[2], {(0 * 0.5 + 4 * 0.5) * 0.5 + 8 * 0.5});
}

TEST(BatchNormLayer, UnfreezingLeavesItsStatisticsUntrainable) {
  const BatchNorm norm({.trainable = false});
  norm(Input({3}));
  EXPECT_TRUE(norm.trainable_variables().empty());
  norm.set_trainable(true);
  EXPECT_EQ(norm.trainable_variables().size(), 2);
  EXPECT_EQ(norm.non_trainable_variables().size(), 2);
}

TEST(Layers, ThoseThatNeedAContextSaySo) {
  expect_error("missing-context", {"'dropout'", "with_training"},
               [] { Dropout(0.5)(ones({1, 2})); });
  expect_error("missing-context", {"'batch_norm'"},
               [] { Sequential{Dense(2), BatchNorm()}(ones({3, 2})); });
}

TEST(Layers, CheckTheirArgumentsWhereTheyAreMade) {
  expect_error("unknown-name", {"did you mean 'relu'"}, [] { Dense(1, {.activation = "rleu"}); });
  expect_error("unknown-name", {"'he_normal'?"},
               [] { Dense(1, {.kernel_initializer = "HeNormal"}); });
  expect_error("invalid-argument", {"units", "0"}, [] { Dense(0); });
  expect_error("invalid-argument", {"kernel_size"}, [] { Conv2D(8, {3, 0}); });
  expect_error("invalid-argument", {"rate", "30"}, [] { Dropout(30); });
  expect_error("invalid-argument", {"momentum"}, [] { BatchNorm({.momentum = 1.5}); });
  expect_error("invalid-argument", {"1.0 / 255"}, [] { Rescaling(0); });
  expect_error("invalid-argument", {"each side"}, [] { Cropping2D(-1); });
  expect_error("invalid-argument", {"Input"}, [] { Input({-2, 8}); });
  EXPECT_THAT(warnings_of([] { BatchNorm({.momentum = 0.1}); }).at(0).fix, HasSubstr("0.9"));
}

TEST(Layers, AModelTellsInputsOutOfOrderFromAWrongOne) {
  const Tensors inputs{Input({2}), Input({3})};
  const Model model(inputs, Concatenate()(inputs));
  expect_error("input-shape", {"tensor 1 fits input 0"},
               [&] { model.predict({ones({1, 3}), ones({1, 2})}); });
  expect_error("input-shape", {"give data of shape (batch, 2)"},
               [&] { model.predict({ones({1, 3}), ones({1, 3})}); });
}

TEST(Layers, CheckTheirInputs) {
  const Dense dense(4);
  dense(ones({2, 3}));
  expect_error("input-shape", {"(2, 5)", "last axis of 3", "'dense'"},
               [&] { dense(ones({2, 5})); });
  expect_error("input-shape", {"expand_dims"}, [&] { dense(ones({3})); });
  expect_error("input-count", {"MultiModule"}, [&] { dense({ones({2, 3}), ones({2, 3})}); });
  expect_error("input-shape", {"(batch, 28, 28)"}, [] { Conv2D(8, 3)(Input({28, 28})); });
  expect_error("image-too-small", {"channels-first", "(28, 28, 1)"},
               [] { Conv2D(8, 3)(Input({1, 28, 28})); });
  expect_error("image-too-small", {"leaves nothing"}, [] { Cropping2D(2)(Input({4, 9, 1})); });
  expect_error("element-count", {"(6)", "(4)"}, [] { Reshape({4})(Input({6})); });
}

TEST(Layers, AShapeErrorTellsWhereTheSizeWent) {
  Sequential model{Input({28, 28, 1})};
  for (int block = 0; block < 3; ++block) {
    model.add(Conv2D(4, 3));
    model.add(MaxPool2D());
  }
  expect_error("image-too-small", {"'conv2d_3'", "28 -> 26 -> 13 -> 11 -> 5 -> 3 -> 1"},
               [&] { model.add(Conv2D(4, 3)); });
  model.add(Conv2D(4, 1));  // The model is as it was.
  EXPECT_EQ(model.variables().size(), 8);
  EXPECT_EQ(model.variables().back().path(), "conv2d_3/bias");

  const Tensor skip = Input({9, 9, 2});
  const Tensor up = UpSampling2D()(MaxPool2D()(skip));
  expect_error("shape-mismatch", {"9 -> 4 -> 8", "rounds 9 down to 4", "multiple of 2"},
               [&] { Concatenate()({up, skip}); });
}

}  // namespace
}  // namespace candor::test
