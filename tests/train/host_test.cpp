// What a program that links Candor can count on.

#include <omp.h>

#include <cfenv>
#include <csignal>
#include <limits>
#include <thread>

#include "support/support.h"

namespace candor::test {
namespace {

Model trained_classifier(int verbose) {
  Sequential model{Input({8, 8, 3}), Conv2D(8, 3), LayerNorm(), ReLU(), Flatten(), Dense(2)};
  model.compile({.optimizer = Adam(), .loss = "mse"});
  Dice dice(1);
  model.fit(dice.tensor({64, 8, 8, 3}), dice.tensor({64, 2}), {.verbose = verbose});
  return model;
}

TEST(Host, KeepsItsSignalsThreadsAndFloatingPointSettings) {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < 32; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  const int threads = omp_get_max_threads();
  omp_set_num_threads(3);
  std::fesetround(FE_UPWARD);
  trained_classifier(0);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(omp_get_max_threads(), 3);
  omp_set_num_threads(threads);
  EXPECT_EQ(handlers(), before);
  int flushed = 0;
#pragma omp parallel reduction(+ : flushed)
  {
    const volatile float smallest = std::numeric_limits<float>::min();
    flushed += smallest / 2 == 0 ? 1 : 0;
  }
  EXPECT_EQ(flushed, 0);
}

TEST(Host, CanTakeAllOutput) {
  std::string taken;
  set_output_sink([&](std::string_view text) { taken += text; });
  const std::string printed = output_of([] { trained_classifier(1).summary(); });
  set_output_sink({});
  EXPECT_EQ(printed, "");
  for (const char* part : {"training on", "epoch 1/1", "parameters"}) {
    EXPECT_THAT(taken, HasSubstr(part));
  }
  EXPECT_THAT(output_of([] { trained_classifier(2); }), HasSubstr("epoch 1/1"));
}

TEST(Host, CanPredictFromSeveralThreadsAtOnce) {
  const Sequential model{trained_classifier(0), BatchNorm()};
  const Tensor x = Dice(2).tensor({12, 8, 8, 3});
  std::vector<Tensor> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Tensor& result : results) {
      threads.emplace_back([&] {
        for (int size = 1; size <= 12; ++size) result = model.predict(x, {.batch_size = size});
      });
    }
  }
  for (const Tensor& result : results) expect_close(result, model(x, inference));
}

}  // namespace
}  // namespace candor::test
