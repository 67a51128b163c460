#include "backend/cpu/onednn/onednn.h"

namespace candor::detail::cpu {

const OneDnn* onednn() { return nullptr; }

}  // namespace candor::detail::cpu
