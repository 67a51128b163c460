#pragma once

#include <functional>
#include <string>
#include <vector>

#include "candor/schedules.h"
#include "candor/tensor.h"
#include "clipping.h"

namespace candor::detail {

/// All that tells one optimizer from another.
struct Recipe {
  const char* name;
  Location made_at;
  Schedule learning_rate;
  double weight_decay;
  Clipping clipping;
  std::optional<double> ema_momentum;
  std::int64_t accumulation_steps;
  Config options;  ///< All but the learning rate, as they are saved.

  /// What is kept for each weight.
  std::vector<std::string> slots{};
  double slots_start_at = 0;

  /// Changes a weight and its slots, in element-wise ops.
  std::function<void(Tensor& weight, std::span<Tensor> slots, const Tensor& gradient,
                     const Tensor& rate)>
      update{};

  /// What the learning rate is multiplied by at each step, counted from 1.
  std::function<double(double step)> correction = [](double) { return 1.0; };
};

}  // namespace candor::detail
