#include <numeric>
#include <thread>

#include "backend/cuda/device.h"
#include "backend/cuda/nccl_member.h"
#include "support/support.h"

namespace candor::test {
namespace {

// Replicas that share a GPU do without NCCL, so on a machine with one this is its only use.
TEST(Gpu, NcclSumsOverAllTheGpusEvenIfThereIsOne) {
  using namespace detail::cuda;
  std::vector<int> gpus(gpu_devices().size());
  std::iota(gpus.begin(), gpus.end(), 0);
  std::vector<std::unique_ptr<Device>> devices;
  std::vector<std::unique_ptr<detail::DeviceCopy>> values;
  const std::vector<NcclMember> members = NcclMember::connect(gpus);
  std::array<float, 3> numbers{1, 2, 4};
  for (const int gpu : gpus) {
    const DeviceGuard scope(gpu);
    Device& device = *devices.emplace_back(std::make_unique<Device>(std::make_shared<Queue>(gpu)));
    values.push_back(device.queue().allocate(sizeof numbers));
    device.upload(std::as_bytes(std::span(numbers)), values.back()->address);
  }
  std::vector<std::jthread> threads;
  threads.reserve(gpus.size());
  for (const int gpu : gpus) {
    threads.emplace_back([&, gpu] {
      const DeviceGuard scope(gpu);
      members[gpu].sum(values[gpu]->address, 3, DType::float32, devices[gpu]->queue().stream());
    });
  }
  threads.clear();
  const auto count = static_cast<float>(gpus.size());
  for (const auto& sums : values) {
    numbers = {};
    sums->read(std::as_writable_bytes(std::span(numbers)));
    EXPECT_THAT(numbers, ElementsAre(count, 2 * count, 4 * count));
  }
}

}  // namespace
}  // namespace candor::test
