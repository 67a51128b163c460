#include "candor/device.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/cpu/onednn/onednn.h"
#include "backend/cpu/simd/loops.h"
#include "base/cores.h"
#include "base/report.h"
#include "runtime/gpu.h"

namespace candor {

std::vector<std::string> list_devices() {
  std::vector<std::string> names = cpu_devices(available_cores());
  std::ranges::move(gpu_devices(), std::back_inserter(names));
  return names;
}

std::vector<std::string> default_devices() {
  return gpu_devices().empty() ? list_devices() : gpu_devices();
}

std::vector<std::string> cpu_devices(int count, Location where) {
  const detail::OpScope scope("cpu_devices", where);
  if (count < 1 || count > 1024) {
    detail::reject_argument("the number of devices", "from 1 to 1024", count);
  }
  std::vector<std::string> names;
  while (std::ssize(names) < count) names.push_back(fmt::format("cpu:{}", names.size()));
  return names;
}

std::string describe_device() {
  return detail::describe_devices(std::array{current_device()}, num_threads());
}

std::string detail::describe_devices(std::span<const std::string> names, int threads) {
  if (const std::optional<int> device_index = gpu_index_of(names.front())) {
    return fmt::format("{} ({})", fmt::join(names, ", "), describe_gpu(*device_index));
  }
  return fmt::format("{} ({}{}, {}{})", fmt::join(names, ", "), count_of(threads, "thread"),
                     names.size() > 1 ? " each" : "", cpu::loops().instruction_set,
                     cpu::onednn() != nullptr ? ", " + cpu::onednn()->version() : "");
}

}  // namespace candor
