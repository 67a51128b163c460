#include "backend/cuda/kernels/folding.h"

namespace candor::detail::cuda {
namespace {

template <class T>
Kernel reduce_in(const Instruction& instruction, Launcher& gpu) {
  using Kind = Reduction::Kind;
  const auto& reduction = instruction.get<Reduction>();
  const Kind kind = reduction.kind;
  const Folding shape = folding_of(instruction.inputs[0].shape, reduction.first, reduction.last);
  if (kind == Kind::sum || kind == Kind::mean) {
    const auto divisor = static_cast<typename Sum<T>::Total>(kind == Kind::mean ? shape.folded : 1);
    return make_fold(shape, gpu, [=](const Operands& io) {
      return Sum<T>{io.in<T>(0), io.out<T>(), divisor,
                    std::is_integral_v<T> ? io.out<std::uint8_t>(1) : nullptr};
    });
  }
  return make_fold(shape, gpu, [=](const Operands& io) {
    return Extreme<T>{io.in<T>(0), io.outputs[0], kind == Kind::max || kind == Kind::argmax,
                      kind == Kind::argmax || kind == Kind::argmin};
  });
}

template <class T>
Kernel cumsum_in(const Instruction& instruction, Launcher& gpu) {
  using Total = typename RunningTotals<T>::Total;
  const auto& given = instruction.get<Arguments>();
  const auto axis = static_cast<int>(given[0]);
  const Folding shape = folding_of(instruction.inputs[0].shape, axis, axis + 1);
  const std::int64_t lines = shape.outer * shape.inner;
  // A thread then adds as many totals as terms.
  const std::int64_t stretch = std::max<std::int64_t>(64, std::lround(std::sqrt(shape.folded)));
  const std::int64_t items = lines * divide_up(shape.folded, stretch);
  const auto run = [=, &gpu](const Operands& io) {
    RunningTotals<T> work{{shape.folded, shape.inner},
                          lines,
                          stretch,
                          given[1] != 0,
                          given[2] != 0,
                          io.in<T>(0),
                          reinterpret_cast<Total*>(io.scratch),
                          nullptr,
                          std::is_integral_v<T> ? io.out<std::uint8_t>(1) : nullptr};
    gpu.launch(items - lines, work);
    work.out = io.out<T>();
    gpu.launch(items, work);
  };
  return {run, (items - lines) * sizeof(Total)};
}

template <class T>
Kernel softmax_in(const Instruction& instruction, Launcher& gpu) {
  const Value& logits = instruction.inputs[0];
  const std::size_t inputs = instruction.inputs.size();
  const bool is_sparse = inputs > 1 && instruction.inputs[1].dtype == DType::int32;
  const std::int64_t classes = logits.shape[-1];
  const auto run = [=, &gpu, op = instruction.op](const Operands& io) {
    Softmax<T> work{op, classes, io.in<T>(0), io.out<T>()};
    if (is_sparse) work.labels = io.in<std::int32_t>(1);
    if (inputs > 1 && !is_sparse) work.targets = io.in<T>(1);
    if (inputs > 2) work.upstream = io.in<T>(2);
    launch_rows(gpu, work, logits.elements() / classes, classes);
  };
  return instruction.op == Op::cross_entropy ? Kernel{run} : Kernel{run, 0, {0}};
}

}  // namespace

Kernel make_cumsum(const Instruction& instruction, Launcher& gpu) {
  return visit_number(instruction.inputs[0].dtype,
                      [&]<class T>(T) { return cumsum_in<T>(instruction, gpu); });
}

Kernel make_reduce(const Instruction& instruction, Launcher& gpu) {
  return visit_number(instruction.inputs[0].dtype,
                      [&]<class T>(T) { return reduce_in<T>(instruction, gpu); });
}

Kernel make_softmax(const Instruction& instruction, Launcher& gpu) {
  return visit_real(instruction.inputs[0].dtype,
                    [&]<class T>(T) { return softmax_in<T>(instruction, gpu); });
}

}  // namespace candor::detail::cuda
