#pragma once

#include <span>

#include "candor/c_api.h"
#include "candor/training_options.h"

// C's options by name, as the things that C++ takes.

namespace candor::detail::c {

Optimizer optimizer_of(const candor_choice& choice);
Loss loss_of(const candor_choice& choice);
Metric metric_of(const candor_choice& choice);

FitOptions fit_options(std::span<const candor_option> options);
EvaluateOptions evaluate_options(std::span<const candor_option> options);
PredictOptions predict_options(std::span<const candor_option> options);

}  // namespace candor::detail::c
