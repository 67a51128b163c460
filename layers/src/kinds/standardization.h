#pragma once

#include <memory>

#include "candor/layers/normalization.h"

namespace candor::detail {

/// The module of a Normalization that has been given its mean and variance.
std::shared_ptr<ModuleBase> make_fixed_normalization(const NormalizationOptions& options,
                                                     Location where);

}  // namespace candor::detail
