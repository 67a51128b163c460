#pragma once

#include <string>

#include "candor/config.h"

namespace candor::detail {

std::string to_json(const Config& config);
/// Fails unless `text` is JSON of a reasonable depth.
Config from_json(const std::string& text);

}  // namespace candor::detail
