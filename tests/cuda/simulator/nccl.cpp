#include <nccl.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "cuda/simulator/machine.h"

using namespace candor::simulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

namespace candor::simulator {

/// Calls are matched by their order alone.
struct Sum {
  std::size_t count;
  ncclDataType_t type;
  std::map<int, void*> arrived{};
  bool is_done = false;
};

struct Clique {
  int size = 0;
  std::set<int> gpus{};
  std::mutex mutex{};
  std::map<std::int64_t, std::shared_ptr<Sum>> open{};
};

thread_local std::shared_ptr<Clique> forming;

template <class T>
void add_up(const Sum& sum) {
  for (std::size_t i = 0; i < sum.count; ++i) {
    T total = 0;
    for (const auto& [rank, values] : sum.arrived) total += static_cast<T*>(values)[i];
    for (const auto& [rank, values] : sum.arrived) static_cast<T*>(values)[i] = total;
  }
}

}  // namespace candor::simulator

struct ncclComm {
  std::shared_ptr<Clique> clique;
  int rank;
  int device_index;
  std::int64_t calls = 0;
  bool is_busy = true;  ///< Until it is next asked.
  std::shared_ptr<std::atomic<bool>> is_aborted = std::make_shared<std::atomic<bool>>();
};

const char* ncclGetErrorString(ncclResult_t /*status*/) { return "a simulated error"; }

const char* ncclGetLastError(ncclComm_t /*member*/) { return ""; }

ncclResult_t ncclGroupStart() { return ncclSuccess; }
ncclResult_t ncclGroupEnd() { return ncclInProgress; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* /*id*/) {
  forming = std::make_shared<Clique>();
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* member, int size, ncclUniqueId /*id*/, int rank,
                                    ncclConfig_t* config) {
  require(config->blocking == 0, "a blocking communicator can hang");
  if (!forming->gpus.insert(current_gpu()).second) return ncclInvalidUsage;
  forming->size = size;
  *member = new ncclComm{forming, rank, current_gpu()};
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t member, ncclResult_t* status) {
  *status = std::exchange(member->is_busy, false) ? ncclInProgress : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t member) {
  *member->is_aborted = true;
  delete member;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t member, cudaStream_t stream) {
  require(from == to && op == ncclSum, "only sums in place are simulated");
  require(member->device_index == current_gpu(), "a communicator belongs to one GPU");
  require(!std::exchange(member->is_busy, true), "a communicator must be ready for a call");
  ++counts.all_reduces;
  Clique& clique = *member->clique;
  std::unique_lock lock(clique.mutex);
  std::shared_ptr<Sum>& entry = clique.open[member->calls++];
  if (entry == nullptr) entry = std::make_shared<Sum>(Sum{count, type});
  const std::shared_ptr<Sum> sum = entry;
  lock.unlock();
  require(sum->count == count && sum->type == type,
          "all ranks must make the same calls in one order");
  enqueue_task(stream,
               [sum, to, size = clique.size, rank = member->rank, is_aborted = member->is_aborted] {
                 if (sum->is_done || *is_aborted) return true;
                 require_on_a_gpu(to, 4 * sum->count);
                 sum->arrived[rank] = to;
                 if (std::ssize(sum->arrived) < size || link_is_dead) return false;
                 (sum->type == ncclFloat32 ? add_up<float> : add_up<std::uint32_t>)(*sum);
                 return sum->is_done = true;
               });
  return ncclInProgress;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
