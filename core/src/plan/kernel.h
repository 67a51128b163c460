#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "candor/diagnostics.h"
#include "graph/buffer.h"
#include "plan/program.h"

namespace candor::detail {

class Communicator;

/// The memory of one run of an instruction, in the order of its inputs and outputs.
struct Operands {
  void* const* inputs;
  void* const* outputs;
  std::byte* scratch;
  Communicator* communicator = nullptr;  ///< In a plan that the replicas run together.
  const std::byte* packed = nullptr;     ///< See Kernel::packing.

  template <class T = float>
  const T* in(std::size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T = float>
  T* out(std::size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// An instruction, made ready to run. It trusts its shapes, which the op's call has checked.
struct Kernel {
  std::function<void(const Operands&)> run;
  std::size_t scratch_bytes = 0;
  /// The inputs whose memory the last output may take, if nothing reads them afterwards.
  std::vector<std::size_t> overwritable{};
  std::string name{};  ///< For the profile, where an op has several kernels.

  /// It can use its second input in this layout, and otherwise packs that itself on each run.
  struct Packing {
    std::uint64_t layout;
    Buffer::Packer packer;
  };
  std::optional<Packing> packing{};
};

/// What a kernel throws when the data itself is wrong, as with an index out of range.
struct Fault {
  Diagnostic diagnostic;
};

}  // namespace candor::detail
