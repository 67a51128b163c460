#pragma once

#include "candor/training_options.h"
#include "keras/objects.h"

namespace candor::detail {

/// For compile_from.
Config compile_from_keras(const Config& settings, const std::vector<std::string>& output_names,
                          Obstacles& obstacles);
Config compile_to_keras(const CompileOptions& options, std::size_t outputs, Obstacles& obstacles);

}  // namespace candor::detail
