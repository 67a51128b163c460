#include "cpu/kernels.h"
#include "cpu/onednn.h"

namespace candor::detail::cpu {

Kernel make_convolution(const Instruction& instruction) {
  return make_onednn_convolution(instruction);
}

}  // namespace candor::detail::cpu
