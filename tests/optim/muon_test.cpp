#include <cmath>

#include "support/support.h"

// Muon, and groups of weights.

namespace candor::test {
namespace {

/// What the iteration does to one singular value of a matrix of norm 1.
double pushed(double value, int iterations) {
  for (int i = 0; i < iterations; ++i) {
    value = 3.4445 * value - 4.775 * std::pow(value, 3) + 2.0315 * std::pow(value, 5);
  }
  return value;
}

/// A 3 x 2 matrix with these singular values, and singular vectors that are always the same.
std::vector<double> with_singular_values(double first, double second) {
  const std::array u1{2. / 3, 2. / 3, 1. / 3};
  const std::array u2{-2. / 3, 1. / 3, 2. / 3};
  std::vector<double> values;
  for (int row = 0; row < 3; ++row) {
    values.push_back(first * u1[row] * 0.6 - second * u2[row] * 0.8);
    values.push_back(first * u1[row] * 0.8 + second * u2[row] * 0.6);
  }
  return values;
}

TEST(Muon, KeepsTheSingularVectorsOfTheMomentumAndEvensOutItsValues) {
  const Variable tall(zeros({1, 1, 3, 2}));
  const Variable wide(zeros({2, 3}));
  const Muon muon({.learning_rate = 0.1, .momentum = 0.5, .ns_steps = 4});
  std::array velocity{0.0, 0.0};
  std::array moved{0.0, 0.0};
  for (const auto& [first, second] : {std::pair(5.0, 0.2), {-1.0, 3.0}}) {
    const Tensor gradient(with_singular_values(first, second), {3, 2});
    muon.apply(Gradients({{tall, reshape(gradient, tall.shape())}, {wide, transpose(gradient)}}));
    velocity = {velocity[0] / 2 + first, velocity[1] / 2 + second};
    const std::array ahead{velocity[0] / 2 + first, velocity[1] / 2 + second};
    for (const int i : {0, 1}) {
      moved[i] -= 0.1 * pushed(ahead[i] / std::hypot(ahead[0], ahead[1]), 4);
    }
  }
  expect_values(tall, with_singular_values(moved[0], moved[1]), 1e-5);
  expect_values(transpose(wide) / std::sqrt(1.5), with_singular_values(moved[0], moved[1]), 1e-5);
}

TEST(Muon, LeavesVectorsAndExcludedKernelsToAdam) {
  Dice dice(1);
  const Tensor start = dice.tensor({4, 3});
  const std::array ours{Variable(start, {.name = "head"}), Variable(reshape(start, {12}))};
  const Variable theirs(start);
  const Muon muon({.learning_rate = 0.2, .exclude_layers = {"head"}, .adam_lr_ratio = 0.5});
  const Adam adam({.learning_rate = 0.1});
  for (int step = 0; step < 3; ++step) {
    const Tensor gradient = dice.tensor({4, 3});
    muon.apply(Gradients({{ours[0], gradient}, {ours[1], reshape(gradient, {12})}}));
    adam.apply(Gradients({{theirs, gradient}}));
  }
  for (const Variable& weight : ours) expect_values(weight, theirs.value().to_vector<double>());
}

TEST(Muon, CanKeepFiltersAtUnitNorm) {
  const Variable kernel(full({4, 2}, 3));
  const Variable empty(zeros({4, 2}));
  Muon({.unit_norm = true}).apply(Gradients({{kernel, zeros({4, 2})}, {empty, zeros({4, 2})}}));
  expect_close(kernel, full({4, 2}, 0.5));
  expect_close(empty, zeros({4, 2}));
}

Model two_layers() {
  return Sequential{Input({5}), Dense(6, {.activation = "gelu", .name = "body"}),
                    Dense(2, {.name = "head"})};
}

void compile_with_muon(const Model& model) {
  model.compile({.optimizer = Muon({.learning_rate = LinearDecay(0.05, 20),
                                    .unit_norm = true,
                                    .exclude_layers = {"head"},
                                    .use_ema = true,
                                    .groups = {{"bias", 4, 0.1}}}),
                 .loss = "mse"});
}

TEST(Muon, GoesOnAlikeAfterBeingSavedAndOnReplicas) {
  Dice dice(2);
  const Tensor x = dice.tensor({24, 5});
  const Tensor y = dice.tensor({24, 2});
  const FitOptions options{.batch_size = 8, .epochs = 2, .verbose = 0, .shuffle = false};
  const Model model = two_layers();
  compile_with_muon(model);
  model.fit(x, y, options);
  const TemporaryFolder folder;
  model.save(folder.path() / "model");
  const Model mirrored = MirroredStrategy(devices_under_test(3)).scope([&] {
    return load_model(folder.path() / "model");
  });
  mirrored.fit(x, y, options);
  mirrored.save(folder.path() / "model");
  const Model resumed = load_model(folder.path() / "model");
  resumed.fit(x, y, options);
  for (int again = 0; again < 2; ++again) model.fit(x, y, options);
  EXPECT_THAT(flat_weights(resumed),
              testing::Pointwise(testing::FloatNear(1e-4), flat_weights(model)));
}

TEST(WeightGroups, HaveTheirOwnRateAndDecay) {
  const Model model = two_layers();
  std::vector<Gradients::Entry> gradients;
  for (const Variable& weight : model.trainable_variables()) {
    weight.assign(ones(weight.shape()));
    gradients.push_back({weight, ones(weight.shape())});
  }
  SGD({.learning_rate = 0.1,
       .weight_decay = 0.5,
       .groups = {{"head/kernel", 0}, {"head", 3}, {"bias", 2, 0}}})
      .apply(Gradients(gradients));
  const std::array expected{1 - 0.05 - 0.1, 1 - 0.2, 1.0, 1 - 0.15 - 0.3};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expect_close(gradients[i].variable, full(gradients[i].variable.shape(), expected[i]));
  }
}

TEST(WeightGroups, WarnOfANameThatMatchesNothing) {
  const Variable weight(ones({2, 2}), {.name = "kernel"});
  for (const Optimizer& optimizer : std::vector<Optimizer>{Adam({.groups = {{"kern", 2}}}),
                                                           Muon({.exclude_layers = {"kern"}})}) {
    const auto warnings =
        warnings_of([&] { optimizer.apply(Gradients({{weight, ones({2, 2})}})); });
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_EQ(warnings[0].code, "unused-weight-name");
    EXPECT_THAT(to_string(warnings[0]),
                testing::AllOf(HasSubstr("'kern'"), HasSubstr("it updates kernel")));
  }
  expect_error("invalid-argument", {"learning_rate_scale"},
               [] { SGD({.groups = {{"bias", -1}}}); });
}

TEST(Schedules, LinearDecayRisesAndFallsInLines) {
  const LinearDecay rate(2, 10, {.alpha = 0.1, .warmup_steps = 4});
  for (const auto& [step, expected] : {std::pair(1, 0.5), {4, 2}, {9, 1.1}, {14, 0.2}, {99, 0.2}}) {
    EXPECT_DOUBLE_EQ(rate(step), expected);
  }
}

}  // namespace
}  // namespace candor::test
