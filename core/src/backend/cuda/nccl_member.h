#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "backend/cuda/runtime.h"
#include "candor/dtype.h"

namespace candor::detail::cuda {

/// One GPU's end of an NCCL communicator. No call waits for the others for ever.
class NcclMember {
 public:
  using Seconds = std::chrono::duration<double>;

  /// Gives each GPU one, and tries a first sum, as that is where a faulty link between them hangs.
  static std::vector<NcclMember> connect(std::span<const int> device_indices,
                                         Seconds patience = Seconds(120));

  /// In place, of float32 or int32.
  void sum(void* values, std::int64_t count, DType dtype, cudaStream_t stream) const;

 private:
  NcclMember(ncclComm_t communicator, Seconds patience)
      : communicator_(communicator), patience_(patience) {}

  static void try_a_sum(std::vector<NcclMember>& members, std::span<const int> device_indices);
  /// Until NCCL has done on the host what it was last asked.
  void settle(const char* call) const;

  /// Aborting also ends a sum that some member has never joined.
  Owned<ncclComm_t, ncclCommAbort> communicator_;
  Seconds patience_;
};

}  // namespace candor::detail::cuda
