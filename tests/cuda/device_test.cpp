#include <cmath>
#include <thread>

#include "distribute/scenario.h"

// Choosing a device. What needs a GPU is in gpu_test.cpp.

namespace candor::test {
namespace {

TEST(Device, AnAbsentGpuIsNamedWithItsReason) {
  const char* reason = std::getenv("CANDOR_TEST_REASON");
  if (reason == nullptr && CANDOR_CUDA == 0) reason = "no CUDA back end";
  if (reason == nullptr) reason = gpu_devices().empty() ? "NVIDIA driver" : "this process sees";
  const std::vector<std::string> facts{"'gpu:101'", reason, "present: cpu:0"};
  const std::string before = current_device();
  expect_error("no-device", facts, [] { set_device("gpu:101"); });
  expect_error("no-device", facts, [] { MirroredStrategy({"gpu:101"}); });
  expect_error("no-device", {"'gpu:101/0'", reason},
               [] { MirroredStrategy(split_gpu("gpu:101", 2)); });
  EXPECT_EQ(current_device(), before);
  if (CANDOR_CUDA == 0) {
    expect_error("no-device", {"-DCANDOR_CUDA=ON"}, [] { set_device("gpu:0"); });
  }
}

TEST(Device, TheDefaultIsTheGpusOrElseTheCpusAndItTrains) {
  const MirroredStrategy strategy;
  EXPECT_EQ(strategy.devices(),
            gpu_devices().empty() ? cpu_devices(available_cores()) : gpu_devices());
  EXPECT_EQ(list_devices().size(), available_cores() + gpu_devices().size());
  const Model model = strategy.scope([] { return Sequential{Input({1}), Dense(1)}; });
  model.compile({.optimizer = SGD({.learning_rate = 0.2}), .loss = "mse"});
  const Tensor x = Dice(1).tensor({2048, 1});
  model.fit(x, 3 * x + 1, {.batch_size = 1024, .epochs = 60, .verbose = 0});
  EXPECT_THAT(flat_weights(model), testing::Pointwise(testing::FloatNear(0.01), {3, 1}));
}

TEST(Device, NamesAreCheckedOnTheSpot) {
  EXPECT_THAT(split_gpu("gpu:1", 2), ElementsAre("gpu:1/0", "gpu:1/1"));
  for (const char* name : {"GPU:0", "gpu", "gpu:", "gpu:-1", "gpu:00", "gpu:0/", "gpu:0/a",
                           "cuda:0", "gpu:99999999999"}) {
    expect_error("no-device", {name, "\"gpu:0\""}, [&] { set_device(name); });
    expect_error("no-device", {name}, [&] { MirroredStrategy({name}); });
    expect_error("invalid-argument", {name}, [&] { split_gpu(name, 2); });
  }
  expect_error("invalid-argument", {"from 1 to 64"}, [] { split_gpu("gpu:0", 0); });
  expect_error("inside-run", {"device"},
               [] { Strategy().run([](const Context&) { set_device("cpu:0"); }); });
}

TEST(Device, EachThreadStartsOnTheCpu) {
  std::jthread([] { EXPECT_EQ(current_device(), "cpu:0"); }).join();
  EXPECT_THAT(describe_device(), testing::StartsWith(current_device() + " ("));
}

}  // namespace
}  // namespace candor::test
