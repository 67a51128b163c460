#include "placement.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/cores.h"
#include "base/platform.h"
#include "base/report.h"
#include "candor/device.h"
#include "plan/slice.h"
#include "runtime/gpu.h"

namespace candor::detail {
namespace {

/// Those that a list of this length may name: it can ask for more devices than there are cores.
std::vector<std::string> nameable(const std::vector<std::string>& devices) {
  return cpu_devices(std::max(available_cores(), static_cast<int>(devices.size())));
}

std::string why_absent(const std::string& device) {
  if (device.starts_with("cpu:")) {
    return fmt::format("this process may use {}", count_of(available_cores(), "core"));
  }
  return "a device's name is its kind in lower case and a number, as in \"cpu:0\" or \"gpu:0\"";
}

/// This worker's place among those that are on its host and may use the same processors.
Slice among_neighbours(Network& network, const std::vector<int>& processors) {
  const std::string own = fmt::format("{} {}", platform::host_name(), processors);
  const std::vector<std::string> all = network.gather(own);
  return {static_cast<int>(std::count(all.begin(), all.begin() + network.rank(), own)),
          static_cast<int>(std::ranges::count(all, own))};
}

}  // namespace

void check_devices(const std::vector<std::string>& devices) {
  if (devices.empty()) {
    fail({.code = "invalid-argument",
          .message = "the list of devices is empty",
          .fix = "name at least one, or pass cpu_devices(count)"});
  }
  const std::vector<std::string> known = nameable(devices);
  const std::string asked = fmt::format("asked for: {}", fmt::join(devices, ", "));
  for (const std::string& device : devices) {
    if (std::ranges::count(devices, device) > 1) {
      fail({.code = "invalid-argument",
            .message = fmt::format("the device '{}' is named twice", device),
            .fix = gpu_index_of(device)
                       ? "name each once; split_gpu puts several replicas on one GPU"
                       : fmt::format("name each once; cpu_devices({0}) gives {0} names",
                                     devices.size())});
    }
    if (gpu_index_of(device)) require_gpu(device, {asked});
    if (gpu_index_of(device) || std::ranges::count(known, device) > 0) continue;
    fail({.code = "no-device",
          .message = fmt::format("there is no device '{}'", device),
          .facts = {why_absent(device), asked,
                    fmt::format("present: {}", fmt::join(list_devices(), ", "))},
          .fix = fmt::format("name only those present, or pass cpu_devices({})", devices.size())});
  }
  const auto gpus =
      std::ranges::count_if(devices, [](const auto& d) { return gpu_index_of(d).has_value(); });
  if (gpus == 0 || gpus == std::ssize(devices)) return;
  fail({.code = "invalid-argument",
        .message = "the devices mix CPUs and GPUs, which round differently, so their copies of the "
                   "weights would drift apart",
        .facts = {asked},
        .fix = "name one kind, as gpu_devices() does"});
}

std::vector<Placement> place(const std::vector<std::string>& devices, Network* network) {
  std::vector<Placement> placements;
  if (gpu_index_of(devices.front())) {
    for (const std::string& device : devices) placements.push_back({device, 1, {}});
    return placements;
  }
  const std::vector<std::string> known = nameable(devices);
  const auto number_of = [&](const std::string& device) {
    return static_cast<int>(std::ranges::find(known, device) - known.begin());
  };
  const int parts = number_of(std::ranges::max(devices, {}, number_of)) + 1;
  const std::vector<int> processors = cpu::allowed_processors();
  const Slice worker = network != nullptr ? among_neighbours(*network, processors) : Slice();
  const int each = static_cast<int>(processors.size()) / (worker.count * parts);
  int threads = num_threads() / parts;
  if (worker.count > 1) threads = std::min(threads, each);

  for (const std::string& device : devices) {
    const auto first = processors.begin() + (worker.index * parts + number_of(device)) * each;
    placements.push_back({device, std::max(threads, 1), {first, first + each}});
  }
  return placements;
}

}  // namespace candor::detail
