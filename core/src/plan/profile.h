#pragma once

#include "graph/walk.h"
#include "plan/plan.h"

// CANDOR_PROFILE=1: at exit, a table of each layer's kernels on stderr, and a Chrome trace.

namespace candor::detail {

bool profiling();

/// Adds the latest run of `plan`, which was made for a graph like `walk`, to the profile.
void add_to_profile(const Walk& walk, const Plan& plan);

}  // namespace candor::detail
