#include "backend/cuda/nccl_member.h"

#include <thread>

#include "base/report.h"

namespace candor::detail::cuda {
namespace {

template <class Test>
void await_nccl(NcclMember::Seconds patience, const char* what, Test is_done) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!is_done()) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail({.code = "device-failure",
            .message = fmt::format("{} has not ended after {:g} s", what, patience.count()),
            .fix = "try NCCL_P2P_DISABLE=1, and see with NCCL_DEBUG=INFO where it stops"});
    }
    std::this_thread::yield();
  }
}

void check_begun(ncclResult_t status, const char* call) {
  if (status != ncclInProgress) check(status, call);
}

/// One thread can act for several members only inside a group.
template <class Call>
void for_each_in_group(std::span<const int> device_indices, const char* name, Call call) {
  check(ncclGroupStart(), "ncclGroupStart");
  ncclResult_t status = ncclSuccess;
  for (int rank = 0; rank < std::ssize(device_indices); ++rank) {
    const DeviceGuard scope(device_indices[rank]);
    if (status == ncclSuccess || status == ncclInProgress) status = call(rank);
  }
  const ncclResult_t ended = ncclGroupEnd();
  check_begun(status, name);
  check_begun(ended, name);
}

}  // namespace

std::vector<NcclMember> NcclMember::connect(std::span<const int> device_indices, Seconds patience) {
  ncclUniqueId id{};
  check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  std::vector<ncclComm_t> made(device_indices.size());
  std::vector<NcclMember> members;
  members.reserve(made.size());
  const auto adopt = [&] {
    for (ncclComm_t communicator : made) members.push_back({communicator, patience});
  };
  try {
    for_each_in_group(device_indices, "ncclCommInitRankConfig", [&](int rank) {
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = 0;
      return ncclCommInitRankConfig(&made[rank], static_cast<int>(made.size()), id, rank, &config);
    });
  } catch (const Error&) {
    adopt();  // So that those that were begun are aborted.
    throw;
  }
  adopt();
  for (const NcclMember& member : members) member.settle("connecting the GPUs");
  try_a_sum(members, device_indices);
  return members;
}

void NcclMember::try_a_sum(std::vector<NcclMember>& members, std::span<const int> device_indices) {
  std::vector<Stream> streams;
  std::vector<Owned<void*, cudaFree>> values;
  for (const int device_index : device_indices) {
    const DeviceGuard scope(device_index);
    streams.push_back(make_stream());
    values.push_back(create<Owned<void*, cudaFree>>(
        [](void** start) { return cudaMalloc(start, 4); }, "cudaMalloc"));
    check(cudaMemsetAsync(values.back().get(), 0, 4, streams.back().get()), "cudaMemsetAsync");
  }
  // Until the sum has ended, as freeing its memory would wait for one that has not been aborted.
  std::vector<NcclMember> on_trial = std::move(members);
  const char* const what = "a first sum over the GPUs";
  for_each_in_group(device_indices, what, [&](int rank) {
    return ncclAllReduce(values[rank].get(), values[rank].get(), 1, ncclInt32, ncclSum,
                         on_trial[rank].communicator_.get(), streams[rank].get());
  });
  for (std::size_t rank = 0; rank < on_trial.size(); ++rank) {
    const DeviceGuard scope(device_indices[rank]);
    on_trial[rank].settle(what);
    await_nccl(on_trial[rank].patience_, what, [&] {
      const cudaError_t status = cudaStreamQuery(streams[rank].get());
      if (status != cudaErrorNotReady) check(status, what);
      return status == cudaSuccess;
    });
  }
  members = std::move(on_trial);
}

void NcclMember::sum(void* values, std::int64_t count, DType dtype, cudaStream_t stream) const {
  check_begun(
      ncclAllReduce(values, values, count, dtype == DType::float32 ? ncclFloat32 : ncclInt32,
                    ncclSum, communicator_.get(), stream),
      "ncclAllReduce");
  settle("ncclAllReduce");
}

void NcclMember::settle(const char* call) const {
  await_nccl(patience_, call, [&] {
    ncclResult_t status = ncclSuccess;
    check(ncclCommGetAsyncError(communicator_.get(), &status), call);
    check_begun(status, call);
    return status == ncclSuccess;
  });
}

}  // namespace candor::detail::cuda
