#pragma once

#include "candor/training_options.h"

namespace candor::detail {

/// The optimizer, and then the others.
std::vector<Optimizer> optimizers_of(const CompileOptions& options);

Config describe_compile(const CompileOptions& options);
CompileOptions compile_from(const Config& config);

Loss loss_from(const Config& c);
Metric unnamed_metric_from(const Config& c);

}  // namespace candor::detail
