#include <utility>

#include "backend/cuda/kernels/kernels.h"

// Kernels that put values in order first.

namespace candor::detail::cuda {
namespace {

/// Sorts the lines along one axis, in scratch memory.
class LineSorter {
 public:
  LineSorter(const Folding& shape, DType dtype, bool descending = false)
      : lines_{shape.folded, shape.inner},
        count_(shape.outer * shape.folded * shape.inner),
        dtype_(dtype),
        descending_(descending) {}

  std::size_t scratch_bytes() const { return 2 * count_ * sizeof(SortKey); }

  /// Returns the keys, as (lines, length).
  const SortKey* sort(const void* values, const Operands& io, const Launcher& gpu) const {
    auto* keys = reinterpret_cast<SortKey*>(io.scratch);
    SortKey* spare = keys + count_;
    gpu.launch(count_, MakeKeys{lines_, values, dtype_, descending_, keys});
    for (std::int64_t run = 1; run < lines_.length.size(); run *= MergeRuns::fan) {
      gpu.launch(count_, MergeRuns{lines_.length, run, keys, spare});
      std::swap(keys, spare);
    }
    return keys;
  }

 private:
  Lines lines_;
  std::int64_t count_;
  DType dtype_;
  bool descending_;
};

}  // namespace

Kernel make_argsort(const Instruction& instruction, Launcher& gpu) {
  const auto& given = instruction.get<Arguments>();
  const auto axis = static_cast<int>(given[0]);
  const Value& result = instruction.outputs[0];
  const Folding shape = folding_of(instruction.inputs[0].shape, axis, axis + 1);
  const LineSorter sorter(shape, instruction.inputs[0].dtype, given[1] != 0);
  const auto run = [=, &gpu](const Operands& io) {
    gpu.launch(result.elements(), SortedPositions{{result.shape[axis], shape.inner},
                                                  shape.folded,
                                                  sorter.sort(io.inputs[0], io, gpu),
                                                  io.out<std::int32_t>()});
  };
  return {run, sorter.scratch_bytes()};
}

Kernel make_first_occurrences(const Instruction& instruction, Launcher& gpu) {
  const std::int64_t count = instruction.inputs[0].elements();
  const LineSorter sorter({1, count, 1}, DType::int32);
  const auto run = [=, &gpu](const Operands& io) {
    gpu.launch(count, FirstOccurrences{sorter.sort(io.inputs[0], io, gpu), io.out<std::int32_t>()});
  };
  return {run, sorter.scratch_bytes()};
}

Kernel make_scatter(const Instruction& instruction, Launcher& gpu) {
  const bool adds = instruction.op == Op::scatter_add;
  const std::size_t updates = adds ? 0 : 2;
  const std::size_t base = adds ? 2 : 0;
  const bool has_base = instruction.inputs.size() == 3;
  const int axis = adds ? instruction.get<Axis>().index : 0;
  const Value& result = instruction.outputs[0];
  const Folding table = folding_of(result.shape, axis, axis + 1);
  const std::int64_t picks = instruction.inputs[1].elements();
  const LineSorter sorter({1, picks, 1}, DType::int32);
  const auto run = [=, &gpu](const Operands& io) {
    if (has_base) {
      start_from(io.inputs[base], io.outputs[0], result.bytes(), gpu);
    } else {
      gpu.fill(io.outputs[0], 0, result.bytes());
    }
    visit_real(result.dtype, [&]<class T>(T) {
      gpu.launch(
          table.outer * picks * table.inner,
          Scatter<T>{table.folded, picks, table.inner, io.in<T>(updates), io.in<std::int32_t>(1),
                     sorter.sort(io.inputs[1], io, gpu), io.out<T>(), adds});
    });
  };
  Kernel kernel{run, sorter.scratch_bytes()};
  if (has_base) kernel.overwritable = {base};
  return kernel;
}

}  // namespace candor::detail::cuda
