#include <cmath>
#include <thread>

#include "cuda/on_the_cpu.h"
#include "distribute/scenario.h"

// A GPU beside the CPU. These are listed only when the tests run on one.

namespace candor::test {
namespace {

TEST(Gpu, TrainsTheModelThatTheCpuTrains) {
  ASSERT_THAT(current_device(), testing::StartsWith("gpu:"));
  expect_same_outcome(fit_scenario(Strategy()),
                      on_the_cpu([] { return fit_scenario(Strategy()); }));
  expect_same_outcome(loop_scenario(Strategy()),
                      on_the_cpu([] { return loop_scenario(Strategy()); }));
}

TEST(Gpu, AProgramChangesOnlyItsDeviceList) {
  const Outcome expected = on_the_cpu([] { return fit_scenario(Strategy()); });
  for (const auto& devices :
       {std::vector{current_device()}, split_gpu(current_device(), 3), gpu_devices()}) {
    expect_same_outcome(on_the_cpu([&] { return fit_scenario(MirroredStrategy(devices)); }),
                        expected);
  }
  expect_error("invalid-argument", {"mix CPUs and GPUs"},
               [] { MirroredStrategy({"cpu:0", "gpu:0"}); });
}

TEST(Gpu, AVariableIsUpdatedByEitherDeviceInTurn) {
  const Variable weight(zeros({100}));
  const SGD optimizer({.learning_rate = 1});
  const auto descend = [&] {
    optimizer.apply(grad(-sum(weight), {weight}));
    return 0;
  };
  for (int round = 1; round <= 3; ++round) {
    descend();
    descend();
    on_the_cpu(descend);
    expect_values(weight, std::vector<double>(100, 3 * round));
  }
}

TEST(Gpu, AResultOutlivesItsThread) {
  Tensor made;
  std::jthread([&, gpu = current_device()] {
    set_device(gpu);
    made = arange(1000) * 2;
    end_step();
  }).join();
  EXPECT_EQ(sum(made).item<int>(), 999'000);
}

TEST(Gpu, LongReductionsTakeSeveralRounds) {
  Dice dice(1);
  for (const Shape& shape : {Shape{1, 300'000, 1}, {3, 5000, 7}, {70, 65, 1}}) {
    const Tensor x = dice.tensor(shape);
    const auto results = [&] {
      return std::vector{
          mean(x, 1).to_vector(), max(x, 1).to_vector(), argmin(x, 1).to_vector(),
          sum(cast(x * 100, DType::int32), 1).to_vector(),
          batch_norm_training(x + 1000, ones({shape[2]}), zeros({shape[2]})).variance.to_vector()};
    };
    const auto expected = on_the_cpu(results);
    const auto actual = results();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(actual[i], testing::Pointwise(testing::FloatNear(1e-5), expected[i])) << i;
    }
  }
}

TEST(Gpu, MultipliesAnyNumberOfMatricesAtOnce) {
  const Tensor a = Dice(1).tensor({70'000, 1, 3});
  const Tensor b = Dice(2).tensor({70'000, 3, 1});
  expect_close(reshape(matmul(a, b), {-1}), sum(reshape(a, {-1, 3}) * reshape(b, {-1, 3}), 1));
}

TEST(Gpu, LowerPrecisionsAreCloseAndLeaveTheWeightsInFloat32) {
  Dice dice(2);
  const Tensor images = dice.tensor({4, 10, 10, 16});
  const Tensor kernel = dice.tensor({3, 3, 16, 24}) / 12;
  const Tensor matrix = dice.tensor({24, 32}) / 5;
  const auto results = [&] {
    const Tensor y = matmul(reshape(conv2d(images, kernel, {2, Padding::same}), {-1, 24}), matrix);
    Tensors all = grad(sum(square(y)) / 50, {images, kernel, matrix});
    all.push_back(y);
    end_step();
    return all;
  };
  const Tensors exact = on_the_cpu(results);
  for (const auto& [precision, tolerance] : {std::pair(ProductPrecision::bfloat16, 1.0 / 64),
                                             {ProductPrecision::tensor_float32, 1.0 / 512},
                                             {ProductPrecision::float32, 1e-5}}) {
    set_product_precision(precision);
    const Tensors rounded = results();
    for (std::size_t i = 0; i < exact.count(); ++i) {
      EXPECT_EQ(rounded[i].dtype(), DType::float32);
      expect_close(rounded[i], exact[i], tolerance);
    }
  }
}

TEST(Gpu, ExhaustedMemoryNamesTheGpuAndLeavesItUsable) {
  expect_error("out-of-memory", {"on " + current_device(), "is free"},
               [] { random_normal({1 << 20, 1 << 19}).to_vector<float>(); });
  EXPECT_EQ(sum(ones({64})).item(), 64);
}

/// Ten steps of a fit, of which the seventh fails for `fault`.
struct FailedFit {
  std::string message;
  std::vector<float> weights;
  std::int64_t iterations;
  float next_draw;

  FailedFit(const std::function<Tensor(const Tensor&)>& fault, const Strategy& strategy) {
    set_seed(5);
    const Model model = strategy.scope([&] {
      return Sequential{Input({3}),
                        Lambda(fault, {.name = "faulty"}),
                        Dense(4, {.use_bias = false, .name = "a"}),
                        BatchNorm({.momentum = 0.5, .synchronized = true, .name = "b"}),
                        Dropout(0.2),
                        Dense(1, {.name = "c"})};
    });
    model.compile({.optimizer = Adam(), .loss = "mse"});
    Dice dice(3);
    const Tensor x = where(reshape(arange(80), {80, 1}) == 53, -5, dice.tensor({80, 3}) + 2);
    const Tensor y = dice.tensor({80, 1});
    const std::vector<Diagnostic> errors =
        errors_of([&] { model.fit(x, y, {.batch_size = 8, .verbose = 0, .shuffle = false}); });
    for (const Diagnostic& error : errors) message += error.code + ": " + error.message;
    for (const Diagnostic& error : errors) {
      for (const std::string& fact : error.facts) {
        message += fact.starts_with("this is step") ? fact : "";
      }
    }
    weights = flat_weights(model);
    iterations = model.optimizers()[0].iterations();
    next_draw = random_uniform({}).item();
  }
};

TEST(Gpu, AFailureThatFitFindsLateLeavesWhatItWouldOnTheCpu) {
  const std::function<Tensor(const Tensor&)> non_finite = [](const Tensor& x) { return log(x); };
  const std::function<Tensor(const Tensor&)> bad_index = [](const Tensor& x) {
    return gather(Tensor({1.0, 2.0, 4.0, 8.0}, {4}), cast(x, DType::int32));
  };
  for (const int replicas : {1, 2, 3}) {
    for (const auto& fault : {non_finite, bad_index}) {
      const FailedFit expected(fault, MirroredStrategy(cpu_devices(replicas)));
      const FailedFit actual(fault, MirroredStrategy(devices_under_test(replicas)));
      EXPECT_THAT(actual.message, testing::AnyOf(HasSubstr("row 53"), HasSubstr("-5 at position")));
      EXPECT_EQ(actual.message, expected.message);
      EXPECT_EQ(actual.iterations, 6);
      EXPECT_EQ(actual.next_draw, expected.next_draw);
      EXPECT_THAT(actual.weights, testing::Pointwise(testing::FloatNear(1e-4), expected.weights));
    }
  }
}

}  // namespace
}  // namespace candor::test
