#include <thread>

#include "backend/cuda/nccl_member.h"
#include "base/report.h"
#include "cuda/simulator/machine.h"
#include "distribute/scenario.h"
#include "plan/devices.h"
#include "runtime/tensor_data.h"

// What the back end asks of a GPU, which only the simulator can count.

namespace candor::test {
namespace {

using simulator::counts;

struct Traffic {
  std::int64_t waits = counts.waits;
  std::int64_t kernels = counts.kernels;
  std::int64_t graphs = counts.graphs;
  std::int64_t uploaded_bytes = counts.uploaded_bytes;
  std::int64_t all_reduces = counts.all_reduces;
};

Traffic traffic_of(const std::function<void()>& action) {
  const Traffic before;
  action();
  const Traffic after;
  return {after.waits - before.waits, after.kernels - before.kernels, after.graphs - before.graphs,
          after.uploaded_bytes - before.uploaded_bytes, after.all_reduces - before.all_reduces};
}

class GpuTraffic : public testing::Test {
 protected:
  static constexpr std::int64_t steps = 96;

  static Model compiled(const Strategy& strategy) {
    const Model model = strategy.scope([] {
      return Sequential{Input({64}), Dense(8, {.use_bias = false}), BatchNorm({.momentum = 0.5}),
                        ReLU(), Dense(3, {.activation = "softmax"})};
    });
    model.compile(
        {.optimizer = Adam(), .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
    return model;
  }

  Traffic epoch(const Model& model) const {
    return traffic_of([&] { model.fit(x, y, {.batch_size = 16, .verbose = 0}); });
  }

  Tensor x = Dice(1).tensor({16 * steps, 64});
  Tensor y = argmax(slice(x, {{}, {0, 3}}));
};

TEST_F(GpuTraffic, FitReplaysAGraphForEachStepAndSeldomWaits) {
  const Model model = compiled(Strategy());
  epoch(model);
  const Traffic second = epoch(model);
  EXPECT_GE(second.graphs, steps);
  EXPECT_LT(second.kernels, 6 * steps);
  EXPECT_LT(second.waits, steps / 4);
}

TEST_F(GpuTraffic, ASmallDataSetIsSentOnce) {
  const Model model = compiled(MirroredStrategy(split_gpu("gpu:0", 2)));
  const std::int64_t bytes = x.shape().elements() * 4;
  set_device("cpu:0");
  EXPECT_GE(epoch(model).uploaded_bytes, bytes);
  EXPECT_LT(epoch(model).uploaded_bytes, bytes / 10);
}

TEST_F(GpuTraffic, OnlyDifferentCardsSumThroughNccl) {
  EXPECT_EQ(epoch(compiled(MirroredStrategy({"gpu:0", "gpu:1"}))).all_reduces, 2 * steps);
  EXPECT_EQ(epoch(compiled(MirroredStrategy(split_gpu("gpu:1", 2)))).all_reduces, 0);
}

TEST_F(GpuTraffic, ACardThatIsNotNamedIsNotTouched) {
  y = Tensor(y.to_vector<int>(), y.shape());  // Off gpu:0.
  end_step();
  counts.gpus_entered = 0;
  std::jthread([this] {
    const Model model = compiled(MirroredStrategy(split_gpu("gpu:1", 2)));
    epoch(model);
    flat_weights(model);
  }).join();
  EXPECT_EQ(counts.gpus_entered, 0b10);
}

TEST_F(GpuTraffic, MemoryDoesNotGrowWithSteps) {
  const Model model = compiled(Strategy());
  epoch(model);
  const std::int64_t before = counts.bytes_in_use;
  epoch(model);
  EXPECT_EQ(counts.bytes_in_use, before);
}

TEST_F(GpuTraffic, AStepTooLargeForTheGpuIsRefusedBeforeItRuns) {
  const Model model = Sequential{Input({64, 64, 1}), Conv2D(512, 1), ReLU(), Conv2D(1, 1)};
  model.compile({.optimizer = Adam(), .loss = "mse"});
  const Tensor images = Dice(2).tensor({256, 64, 64, 1});
  expect_error("out-of-memory", {"a training step on gpu:0"},
               [&] { model.fit(images, images, {.batch_size = 256, .verbose = 0}); });
}

TEST_F(GpuTraffic, IdleMemoryInThePoolCountsAsFree) {
  end_step();
  const double before = detail::free_memory_of_gpu(0);
  EXPECT_EQ(detail::materialize(Tensors{arange(1 << 22)}).count(), 1);
  end_step();
  EXPECT_NEAR(detail::free_memory_of_gpu(0), before, 1 << 20);
}

TEST_F(GpuTraffic, AGpuWithoutMemoryPoolsIsNamed) {
  simulator::has_pools = false;
  expect_error("no-device", {"gpu:3 has no memory pools"}, [] {
    const detail::OpScope scope("pool_of", Location::current());
    detail::cuda::pool_of(3);
  });
  simulator::has_pools = true;
}

TEST_F(GpuTraffic, ALinkThatHangsIsNamedBeforeTraining) {
  simulator::link_is_dead = true;
  expect_error("device-failure", {"a first sum over the GPUs", "NCCL_P2P_DISABLE"}, [] {
    const detail::OpScope scope("connect", Location::current());
    detail::cuda::NcclMember::connect(std::array{0, 1}, std::chrono::milliseconds(50));
  });
  simulator::link_is_dead = false;
}

TEST_F(GpuTraffic, AGpuThatFailsEndsTheStepOnAllOfThem) {
  const Model model = compiled(MirroredStrategy({"gpu:0", "gpu:1"}));
  epoch(model);
  const std::vector<float> before = flat_weights(model);
  simulator::failing_gpu = 1;
  expect_error("device-failure", {"cudaGraphLaunch", "replica 1"}, [&] { epoch(model); });
  EXPECT_EQ(flat_weights(model), before);
  expect_error("device-failure", {"broken the link"}, [&] { epoch(model); });
}

}  // namespace
}  // namespace candor::test
