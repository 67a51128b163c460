#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "backend/cuda/launcher.h"
#include "plan/kernel.h"

namespace candor::detail::cuda {

/// Makes all of a plan's updates in a few launches. They stay out of its graph, as they read and
/// write the variables where those lie, which changes from step to step.
class UpdateLauncher {
 public:
  explicit UpdateLauncher(std::span<const Instruction> updates);

  /// `operands_of` takes an update's place in the list.
  void launch(const Launcher& gpu, const std::function<Operands(std::size_t)>& operands_of);

 private:
  struct Group {
    const Formula* formula;
    DType dtype;
    UpdatesOfAnyType work;
    std::vector<std::size_t> members{};
  };

  Group& group_for(const Formula& formula, DType dtype);

  std::vector<Group> groups_;
};

}  // namespace candor::detail::cuda
