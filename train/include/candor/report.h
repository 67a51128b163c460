#pragma once

#include <string>
#include <vector>

#include "candor/diagnostics.h"

namespace candor {

/// What Model::check returns, or an Error's diagnostics, as a JSON array. Each object has "code",
/// "severity", "message", "facts", "fix", "context", and "file" and "line", which may be null.
std::string to_json(const std::vector<Diagnostic>& findings);

}  // namespace candor
