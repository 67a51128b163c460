#pragma once

#include <string_view>

#include "feed.h"
#include "objective.h"
#include "progress.h"

// The loops behind Model::fit and Model::evaluate.

namespace candor::detail {

/// Runs the model on the feed's `first` batch without computing it, which also builds it, and adds
/// what is wrong to `findings`.
Objective rehearse(const Model& model, const Compiled& compiled, const Feed& feed,
                   const Batch& first, const Context& ctx, std::string_view targets_name,
                   Findings& findings);

/// The means over the rest of a pass, in inference mode.
Logs run_inference(Objective& objective, Dataset::Iterator batch, Progress* progress = nullptr);

}  // namespace candor::detail
