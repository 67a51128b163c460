#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>

#include "candor/config.h"
#include "candor/dtype.h"
#include "candor/location.h"

namespace candor {

/// The learning rate for each step, counted from 0: a number, one of the classes below, or any
/// function from the step to a rate.
class Schedule {
 public:
  /// A constant rate.
  template <Arithmetic T>
  Schedule(T rate, Location where = Location::current())
      : function_(constant(static_cast<double>(rate), where)), config_(static_cast<double>(rate)) {}

  template <class Function>
    requires(!std::is_base_of_v<Schedule, Function> &&
             std::is_invocable_r_v<double, Function, std::int64_t>)
  Schedule(Function function) : function_(std::move(function)) {}

  double operator()(std::int64_t step) const { return function_(step); }
  bool is_constant() const { return config_.kind() == Config::Kind::number; }
  Config config() const;

 protected:
  Schedule(std::function<double(std::int64_t)> function, Config config)
      : function_(std::move(function)), config_(std::move(config)) {}

 private:
  static std::function<double(std::int64_t)> constant(double rate, Location where);

  std::function<double(std::int64_t)> function_;
  Config config_;
};

/// Multiplies the rate by `factor` after every `step_size` steps.
struct StepDecay : Schedule {
  StepDecay(double initial_rate, std::int64_t step_size, double factor = 0.1,
            Location where = Location::current());
};

struct CosineDecayOptions {
  double alpha = 0;  ///< The last rate, as a share of the peak.
  std::int64_t warmup_steps = 0;
};

/// Rises in a line from 0 to `peak_rate` over the warm-up, falls along half a cosine over
/// `decay_steps` more, and then stays.
struct CosineDecay : Schedule {
  CosineDecay(double peak_rate, std::int64_t decay_steps, const CosineDecayOptions& options = {},
              Location where = Location::current());
};

using LinearDecayOptions = CosineDecayOptions;

/// The same, but it falls in a line.
struct LinearDecay : Schedule {
  LinearDecay(double peak_rate, std::int64_t decay_steps, const LinearDecayOptions& options = {},
              Location where = Location::current());
};

struct OneCycleOptions {
  double warmup_fraction = 0.3;
  double initial_divisor = 25;  ///< The first rate is the peak over this.
  double final_divisor = 1e4;   ///< The last rate is the first over this.
};

/// Rises to `peak_rate` and falls again, each along half a cosine, over `total_steps`.
/// The rates are those of PyTorch's OneCycleLR.
struct OneCycle : Schedule {
  OneCycle(double peak_rate, std::int64_t total_steps, const OneCycleOptions& options = {},
           Location where = Location::current());
};

}  // namespace candor
