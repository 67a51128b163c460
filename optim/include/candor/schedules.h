#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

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
  double initial_rate = 0;  ///< Where the warm-up starts.
};

/// Rises in a line to `peak_rate` over the warm-up, falls along half a cosine over
/// `decay_steps` more, and then stays. After a warm-up, `decay_steps` may be 0.
struct CosineDecay : Schedule {
  CosineDecay(double peak_rate, std::int64_t decay_steps, const CosineDecayOptions& options = {},
              Location where = Location::current());
};

using LinearDecayOptions = CosineDecayOptions;

/// Rises in a line to `peak_rate` over the warm-up, falls in a line over `decay_steps` more, and
/// then stays. After a warm-up, `decay_steps` may be 0.
struct LinearDecay : Schedule {
  LinearDecay(double peak_rate, std::int64_t decay_steps, const LinearDecayOptions& options = {},
              Location where = Location::current());
};

struct ExponentialDecayOptions {
  bool staircase = false;  ///< Rounds step / decay_steps down.
};

/// initial_learning_rate * decay_rate^(step / decay_steps)
struct ExponentialDecay : Schedule {
  ExponentialDecay(double initial_learning_rate, std::int64_t decay_steps, double decay_rate,
                   const ExponentialDecayOptions& options = {},
                   Location where = Location::current());
};

using InverseTimeDecayOptions = ExponentialDecayOptions;

/// initial_learning_rate / (1 + decay_rate * step / decay_steps)
struct InverseTimeDecay : Schedule {
  InverseTimeDecay(double initial_learning_rate, std::int64_t decay_steps, double decay_rate,
                   const InverseTimeDecayOptions& options = {},
                   Location where = Location::current());
};

struct PolynomialDecayOptions {
  double end_learning_rate = 1e-4;
  double power = 1;
  bool cycle = false;  ///< Each time that decay_steps is passed, it grows by its first value.
};

/// (initial_learning_rate - end) * (1 - step / decay_steps)^power + end, and then it stays.
struct PolynomialDecay : Schedule {
  PolynomialDecay(double initial_learning_rate, std::int64_t decay_steps,
                  const PolynomialDecayOptions& options = {}, Location where = Location::current());
};

/// values[i] up to and including step boundaries[i], and the last value after the last boundary.
struct PiecewiseConstantDecay : Schedule {
  PiecewiseConstantDecay(const std::vector<std::int64_t>& boundaries,
                         const std::vector<double>& values, Location where = Location::current());
};

struct CosineDecayRestartsOptions {
  double t_mul = 2;  ///< Each fall lasts this many times as long as the one before.
  double m_mul = 1;  ///< And is this many times as deep.
  double alpha = 0;  ///< The rate that each ends at, as a share of the first.
};

/// Falls along half a cosine, again and again (Loshchilov and Hutter, 2017).
struct CosineDecayRestarts : Schedule {
  CosineDecayRestarts(double initial_learning_rate, std::int64_t first_decay_steps,
                      const CosineDecayRestartsOptions& options = {},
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
