#pragma once

namespace candor {

/// Of the library that the program is running with, as in "0.2.0".
const char* library_version();

}  // namespace candor
