#include <limits>
#include <utility>

#include "plan/plan_cache.h"
#include "runtime/evaluate.h"
#include "support/support.h"

#ifndef _WIN32
#include <malloc.h>
#endif

namespace candor::test {
namespace {

void expect_rates(const Schedule& schedule, const std::vector<std::pair<int, double>>& expected) {
  for (const auto& [step, rate] : expected) {
    EXPECT_NEAR(schedule(step), rate, 1e-9) << "at step " << step;
  }
}

TEST(Schedules, FollowTheirFormulas) {
  expect_rates(0.5, {{0, 0.5}, {1000, 0.5}});
  expect_rates(StepDecay(1, 10, 0.5), {{0, 1}, {9, 1}, {10, 0.5}, {25, 0.25}});
  expect_rates(
      CosineDecay(2, 90, {.alpha = 0.1, .warmup_steps = 10}),
      {{0, 0}, {5, 1}, {10, 2}, {40, 0.2 + 1.8 * 0.75}, {55, 1.1}, {100, 0.2}, {500, 0.2}});
  expect_rates(OneCycle(1, 1), {{0, 1}});
}

TEST(Schedules, OneCycleMatchesPyTorch) {
  // torch.optim.lr_scheduler.OneCycleLR(max_lr=0.003, total_steps=100)
  expect_rates(OneCycle(0.003, 100), {{0, 0.00012},
                                      {10, 0.00088549185},
                                      {29, 0.003},
                                      {30, 0.0029984896},
                                      {64, 0.001500006},
                                      {99, 1.2e-08}});
}

TEST(Optimizer, FollowsAScheduleWithOnePlan) {
  const Variable v(Tensor(0.0));
  const SGD optimizer({.learning_rate = [](std::int64_t step) { return 1 << step; }});
  optimizer.apply(grad(v * 1, {v}));
  const std::uint64_t misses = detail::plans_of_this_thread().misses();
  for (int step = 0; step < 3; ++step) optimizer.apply(grad(v * 1, {v}));
  EXPECT_EQ(detail::plans_of_this_thread().misses(), misses);
  EXPECT_EQ(v.value().item(), -15);
  EXPECT_EQ(optimizer.learning_rate(), 16);
  optimizer.set_learning_rate(0.5);
  optimizer.apply(grad(v * 1, {v}));
  EXPECT_EQ(v.value().item(), -15.5);
}

TEST(Optimizer, UpdatesEachUsedTrainableVariableOnce) {
  const Variable used(Tensor(1.0));
  const Variable unused(Tensor(1.0));
  const Variable frozen(Tensor(1.0), {.trainable = false});
  SGD({.learning_rate = 0.5, .weight_decay = 0.2})
      .apply(grad(used * frozen, {used, used, unused, frozen}));
  expect_values(stack({used, unused, frozen}), {0.4, 1, 1});
}

TEST(Optimizer, ClipsAGradientWhoseSquareWouldOverflow) {
  const Variable v(zeros({2}));
  const SGD optimizer({.learning_rate = 1, .global_clipnorm = 5});
  optimizer.apply(Gradients({{v, Tensor({3e30, 4e30}, {2})}}));
  optimizer.apply(Gradients({{v, zeros({2})}}));
  expect_values(v, {-3, -4});
}

TEST(Optimizer, AStepThatIsNotFiniteChangesNothing) {
  const auto train = [](bool with_bad_steps) {
    set_seed(1);
    const Sequential model{Input({2}), Dense(3), BatchNorm(), ReLU(), Dense(1)};
    const Adam optimizer({.clipvalue = 1});
    const Tensor x = Dice(1).tensor({8, 2});
    const auto step = [&](const Tensor& input, const Tensor& extra) {
      optimizer.apply(
          grad(mean(square(model(input, training))) + extra, model.trainable_variables()));
    };
    step(x, Tensor(0.0));
    if (with_bad_steps) {
      const Tensor nan(std::numeric_limits<float>::quiet_NaN());
      const Variable bias = model.variables().back();
      expect_error("non-finite", {"the loss", "update 2"}, [&] { step(x + nan, Tensor(0.0)); });
      expect_error("non-finite", {"the loss"}, [&] { step(x, nan); });
      expect_error("non-finite", {"'dense_1/bias'"},
                   [&] { step(x, sum(sqrt(bias - stop_gradient(bias)))); });
    }
    step(x, Tensor(0.0));
    EXPECT_EQ(optimizer.iterations(), 2);
    return flat_weights(model);
  };
  EXPECT_EQ(train(true), train(false));
}

TEST(Optimizer, ChecksItsArguments) {
  const Variable v(ones({2}), {.name = "v"});
  expect_error("invalid-argument", {"learning_rate", "-1"}, [] { Adam({.learning_rate = -1}); });
  expect_error("invalid-argument", {"beta_2"}, [] { Adam({.beta_2 = 1}); });
  expect_error("invalid-argument", {"more than one"}, [] { SGD({.clipnorm = 1, .clipvalue = 1}); });
  expect_error("invalid-argument", {"total_steps"}, [] { OneCycle(0.1, 0); });
  expect_error("unknown-name", {"did you mean 'adam'"}, [] { Optimizer("adma"); });
  expect_error("gradient-shape", {"'v'", "(3)"}, [&] { SGD().apply(Gradients({{v, ones({3})}})); });
  expect_error("no-gradient", {}, [] { SGD().apply({}); });
  expect_error("no-data", {}, [&] { SGD().apply(grad(sum(Input({2}) * v), {v})); });
}

#ifndef _WIN32
TEST(Optimizer, MemoryIsFlatOverAHandWrittenLoopWithARunningTotal) {
  const auto bytes_in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const std::size_t empty = bytes_in_use();
  const Sequential model{Input({8}), Dense(32, {.activation = "relu"}),
                         Dense(10, {.activation = "softmax"})};
  // A sanitizer replaces the allocator, and checks for leaks by itself.
  const int steps = bytes_in_use() == empty ? 1'000 : 100'000;
  const Adam optimizer;
  const SparseCategoricalCrossentropy cross_entropy;
  const Tensor x = Dice(1).tensor({64, 8});
  const Tensor y = Dice(2).labels({64}, 10);

  Tensor total(0.0);
  std::size_t settled = 0;
  for (int step = 0; step < steps; ++step) {
    const Tensor loss = cross_entropy(y, model(x, training));
    total = total + loss;
    optimizer.apply(grad(loss, model.trainable_variables()));
    if (step == 100) settled = bytes_in_use();
  }
  EXPECT_LE(bytes_in_use(), settled + 32'768);  // A byte a step would be three times this.
  EXPECT_LT(total.item() / static_cast<float>(steps), 2);
}
#endif

}  // namespace
}  // namespace candor::test
