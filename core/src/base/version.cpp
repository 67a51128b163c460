#include "candor/version.h"

namespace candor {

const char* library_version() { return CANDOR_VERSION; }

}  // namespace candor
