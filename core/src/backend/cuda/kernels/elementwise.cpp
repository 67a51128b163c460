#include "backend/cuda/kernels/kernels.h"
#include "backend/cuda/kernels/steps.h"

namespace candor::detail::cuda {
namespace {

template <class T>
Kernel map_in(const Instruction& instruction, Launcher& gpu) {
  const Value& result = instruction.outputs.front();
  const std::size_t count = instruction.inputs.size();
  Map<T> map;
  map.steps = steps_of(formula_of(instruction));
  map.elements = result.elements();
  map.dtype = result.dtype;
  std::reverse_copy(result.shape.begin(), result.shape.end(), map.sizes.begin());
  Kernel kernel;
  for (std::size_t i = 0; i < count; ++i) {
    const Value& input = instruction.inputs[i];
    auto& argument = map.arguments[i];
    argument.dtype = input.dtype;
    argument.is_whole = input.elements() == result.elements();
    for (int back = 0; back < input.shape.rank(); ++back) {
      if (input.shape[-1 - back] > 1) argument.axes |= 1U << back;
    }
    if (argument.is_whole) kernel.overwritable.push_back(i);
  }
  kernel.run = [&gpu, map, count](const Operands& io) mutable {
    for (std::size_t i = 0; i < count; ++i) map.arguments[i].values = io.inputs[i];
    map.out = io.outputs[0];
    gpu.launch(map.steps.blocks_for(map.elements), map);
  };
  return kernel;
}

}  // namespace

Kernel make_map(const Instruction& instruction, Launcher& gpu) {
  return visit_number(instruction.computes_in,
                      [&]<class T>(T) { return map_in<T>(instruction, gpu); });
}

Kernel make_all_finite(const Instruction& instruction, Launcher& gpu) {
  const Bound bound =
      instruction.op == Op::await ? instruction.get<Transfer>().bound : instruction.get<Bound>();
  return {[&gpu, bound, inputs = instruction.inputs](const Operands& io) {
    gpu.fill(io.outputs[0], 1, 1);
    Batcher<FiniteChecks> checks(gpu);
    std::int64_t bounded = bound.elements;
    for (std::size_t i = 0; i < inputs.size(); bounded -= inputs[i++].elements()) {
      if (inputs[i].dtype != DType::boolean && !is_floating(inputs[i].dtype)) continue;
      checks.add({io.inputs[i], inputs[i].elements(), bounded, io.out<std::uint8_t>(), bound.limit,
                  inputs[i].dtype});
    }
    checks.flush();
  }};
}

Kernel make_generator(const Instruction& instruction, Launcher& gpu) {
  const std::int64_t count = instruction.outputs[0].elements();
  if (instruction.op == Op::iota) {
    return {[&gpu, count](const Operands& io) { gpu.launch(count, Iota{io.out<std::int32_t>()}); }};
  }
  return {[&gpu, count, distribution = instruction.get<Distribution>()](const Operands& io) {
    gpu.launch(groups_of_draws(count), Draws{distribution, io.in<DrawInput>(0), count, io.out()});
  }};
}

}  // namespace candor::detail::cuda
