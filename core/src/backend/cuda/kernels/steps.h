#pragma once

#include "backend/cuda/work/formulas.h"

namespace candor::detail::cuda {

/// Loads each argument when it is first needed, and uses a register again once its value is dead.
Steps steps_of(const Formula& formula);

}  // namespace candor::detail::cuda
