#include "support/support.h"

namespace candor::test {
namespace {

TEST(Autograd, GivesZerosForAVariableThatIsNotUsed) {
  const Variable used(Tensor(3.0));
  const Variable unused(ones({2}));
  const Gradients gradients = grad(used * used, {used, unused});
  expect_values(gradients[used], {6});
  expect_values(gradients[1], {0, 0});
}

TEST(Autograd, StopsAndOverridesGradients) {
  const Tensor x({0.3, 1.8}, {2});
  expect_values(grad(sum(x * stop_gradient(x)), x), {0.3, 1.8});

  const Tensor straight =
      custom_gradient(round(x), x, [](const Tensor& upstream) { return upstream; });
  expect_values(straight, {0, 2});
  expect_values(grad(sum(straight * 3), x), {3, 3});

  const Tensor y({5.0, 7.0}, {2});
  const Tensor product =
      custom_gradient(x * y, {x, y}, [=](const Tensor& g) { return Tensors{g * 10, g * x}; });
  const Tensors gradients = grad(sum(product), {x, y});
  expect_values(gradients[0], {10, 10});
  expect_values(gradients[1], {0.3, 1.8});
}

TEST(Autograd, IsRightWhereFiniteDifferencesCannotLook) {
  const Tensor zero(0.0);
  expect_values(grad(softplus(zero), zero), {0.5});
  expect_values(grad(relu(zero), zero), {0});
  expect_values(grad(pow(zero, 0), zero), {0});
  const Tensor huge(1000.0);
  expect_values(grad(elu(huge) + softplus(huge) + sigmoid(huge), huge), {2});
  const Tensor ties({4.0, 1.0, 4.0}, {3});
  expect_values(grad(max(ties), ties), {0.5, 0, 0.5});
}

TEST(Autograd, UsesTheValueThatWasReadEvenAfterAnAssignment) {
  const Variable v(Tensor(3.0));
  const Tensor loss = v * v;
  v.assign(Tensor(100.0));
  expect_values(grad(loss, {v})[0], {6});
}

TEST(Autograd, NamesWhatCannotBeDifferentiated) {
  const Variable w(ones({5}), {.name = "w"});
  expect_error("non-scalar-loss", {"(5)", "square", "mean(loss)"}, [&] { grad(square(w), {w}); });
  expect_error("no-gradient", {"'w'", "argmax"}, [&] { grad(argmax(w) * 1.0, {w}); });
  expect_error("no-gradient", {"empty"}, [&] { grad(sum(w), std::vector<Variable>()); });
  expect_error("no-gradient", {"int32"}, [&] { grad(sum(w), arange(3)); });
  expect_error("gradient-shape", {"(2)", "(5)"}, [&] {
    grad(sum(custom_gradient(w, w.value(), [](const Tensor&) { return ones({2}); })), {w});
  });
}

TEST(Autograd, RefusesToPassThroughAStepThatHasEnded) {
  const Variable generator(Tensor(2.0), {.name = "generator"});
  const Variable critic(Tensor(3.0), {.name = "critic"});
  const Tensor fake = generator * 5;
  SGD().apply(grad(fake * critic, {critic}));

  // To the critic, `fake` is only data; to the generator, its history is missing.
  expect_values(grad(fake * critic, {critic})[0], {10});
  expect_error("history-dropped", {"'generator'", "stop_gradient"},
               [&] { grad(fake * critic + generator, {generator}); });
  expect_values(grad(stop_gradient(fake) * generator, {generator})[0], {10});

  const Tensor later = fake + 1;
  end_step();
  expect_error("history-dropped", {"'generator'"}, [&] { grad(later * generator, {generator}); });
}

TEST(Autograd, RefusesAWeightThatWasReadInAnEarlierStep) {
  const Variable v(Tensor(2.0), {.name = "v"});
  const Tensor stale = v;
  SGD().apply(grad(stale * stale, {v}));
  expect_error("history-dropped", {"'v'", "earlier step"}, [&] { grad(stale * stale, {v}); });
}

TEST(Autograd, DepthIsNoLimit) {
  constexpr int depth = 50'000;
  const Tensor x(1.0);
  Tensor y = x;
  for (int i = 0; i < depth; ++i) y = y + x;
  expect_values(y, {depth + 1});
  expect_values(grad(y, x), {depth + 1});

  Tensor wrapped = x;  // Here each link is held by a closure too.
  for (int i = 0; i < depth; ++i) {
    wrapped = custom_gradient(wrapped, wrapped, [wrapped](const Tensor& g) { return g; });
  }
  expect_values(wrapped, {1});
}

TEST(Autograd, RefusesATensorsGradientThatWouldBeOnlyPartial) {
  const Tensor x(3.0);
  const Tensor other(2.0);
  const Tensor near = x * x;
  Tensor far = x;
  for (int i = 0; i < 100; ++i) far = far + 1;
  const Tensor unrelated = other * 2 + stop_gradient(x);
  end_step();
  expect_error("history-dropped", {"tensor 0"}, [&] { grad(near + x, x); });
  expect_error("history-dropped", {"tensor 0"}, [&] { grad(far + x, x); });
  expect_values(grad(unrelated * x, x), {7});
}

TEST(Autograd, AReadInMidStepDoesNotChangeTheGradientOfAMaximum) {
  Dice dice(1);
  for (int trial = 0; trial < 5; ++trial) {
    const Tensor x = dice.tensor({4000, 10});
    const Tensor largest = max(mean(x, 0));
    largest.item();  // A small plan, on one thread; the gradient's adds up in another order.
    expect_values(sum(grad(largest, x)), {1}, 1e-5);
  }
}

}  // namespace
}  // namespace candor::test
