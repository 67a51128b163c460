#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/kernels.h"
#include "diagnostics/report.h"

namespace candor::detail::cpu {

Kernel make_unit_range(const Instruction& instruction) {
  const auto run = [count = instruction.inputs[0].elements()](const Operands& io) {
    constexpr float rounding = 1e-4F;
    float lowest = HUGE_VALF;
    float highest = -HUGE_VALF;
    for (const float value : std::span(io.in(0), count)) {  // NaN passes, for the step to trace.
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
    if (lowest < -rounding || highest > 1 + rounding) {
      throw Fault{
          {.message = fmt::format("in this batch they run from {:g} to {:g}", lowest, highest)}};
    }
    std::memmove(io.out(), io.in(0), count * sizeof(float));
  };
  return {run, 0, {0}};
}

}  // namespace candor::detail::cpu
