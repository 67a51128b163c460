#include "backend/cuda/kernels/updates.h"

#include <ranges>

#include "backend/cuda/kernels/steps.h"

namespace candor::detail::cuda {

UpdateLauncher::UpdateLauncher(std::span<const Instruction> updates) {
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const std::int64_t elements = updates[i].outputs.front().elements();
    if (elements == 0) continue;
    Group& group = group_for(*updates[i].get<FormulaPtr>(), updates[i].computes_in);
    const int part = group.work.blocks.add(group.work.steps.blocks_for(elements));
    group.work.elements[part] = elements;
    for (int k = 0; k < group.work.arguments; ++k) {
      if (updates[i].inputs[k].elements() == 1) group.work.uniform[part] |= std::uint64_t{1} << k;
    }
    group.members.push_back(i);
  }
}

UpdateLauncher::Group& UpdateLauncher::group_for(const Formula& formula, DType dtype) {
  const std::size_t operands = formula.arguments + formula.results.size();
  for (Group& group : std::views::reverse(groups_)) {
    const std::size_t most =
        std::min(group.work.uniform.size(), group.work.operands.size() / operands);
    if (group.formula == &formula && group.dtype == dtype && group.members.size() < most) {
      return group;
    }
  }
  Group& group = groups_.emplace_back(Group{&formula, dtype, {}});
  group.work.steps = steps_of(formula);
  group.work.arguments = formula.arguments;
  group.work.states = static_cast<int>(formula.results.size());
  return group;
}

void UpdateLauncher::launch(const Launcher& gpu,
                            const std::function<Operands(std::size_t)>& operands_of) {
  for (auto& [formula, dtype, work, members] : groups_) {
    std::size_t next = 0;
    for (const std::size_t member : members) {
      const Operands io = operands_of(member);
      for (int k = 0; k < formula->arguments; ++k) {
        work.operands[next++] = io.inputs[k];
      }
      for (int k = 0; k < work.states; ++k) work.operands[next++] = io.outputs[k];
      work.gate = io.in<std::uint8_t>(formula->arguments);  // A step has only one.
    }
    gpu.launch(work.blocks.items(),
               dtype == DType::float64 ? Work(Updates<double>{work}) : Work(Updates<float>{work}));
  }
}

}  // namespace candor::detail::cuda
