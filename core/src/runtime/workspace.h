#pragma once

#include <map>

#include "base/block_pool.h"
#include "plan/plan_cache.h"
#include "runtime/kept_values.h"
#include "runtime/step.h"

namespace candor::detail {

/// The part of a thread's state that owns memory. It is freed when the thread ends, and made anew
/// if a later destructor computes.
struct Workspace {
  BlockPool blocks;
  PlanCache cpu_plans{open_cpu()};
  std::map<int, PlanCache> gpu_plans;  ///< By device index.
  KeptValues kept;
  Step own_step{Step::Implicit()};
};

Workspace& workspace();

}  // namespace candor::detail
