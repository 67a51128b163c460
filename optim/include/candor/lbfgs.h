#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "candor/variable.h"

namespace candor {

struct LBFGSOptions {
  std::int64_t max_iterations = 1000;
  std::int64_t history_size = 50;    ///< Each costs two float64 copies of the weights.
  double gradient_tolerance = 1e-9;  ///< It stops when no element of the gradient is larger.
  double loss_tolerance = 1e-12;     ///< Or when the loss falls by no more than this share.
  /// Called after each iteration, counted from 1, with the variables at their new values.
  std::function<void(std::int64_t iteration, double loss)> on_iteration{};
};

/// Where a minimization ended, and why.
struct LBFGSResult {
  enum class Stop : std::uint8_t {
    converged,       ///< One of the tolerances was met.
    max_iterations,  ///< More would still help.
    no_descent,      ///< No step lowers the loss: rounding hides the slope, or the loss is random.
  };

  double loss = 0;
  std::int64_t iterations = 0;
  std::int64_t evaluations = 0;  ///< Of the loss and its gradient.
  Stop stop = Stop::converged;
};

/// Limited-memory BFGS, with a line search for the strong Wolfe conditions (Nocedal and Wright,
/// 2006). It needs no learning rate, and suits a smooth loss on all the data at once. float64
/// variables let it go much further than float32 ones. It is no Optimizer, as it has to try the
/// loss at several points for each update:
///
///     LBFGS().minimize([&] { return mean(square(model(x, ctx) - y)); },
///     model.trainable_variables());
class LBFGS {
 public:
  explicit LBFGS(LBFGSOptions options = {}, Location where = Location::current());

  /// `loss` computes a scalar from the variables' present values. What its layers assign, such as
  /// BatchNorm's statistics, is dropped. The variables that are trainable end at the last point
  /// that was accepted, even if it throws. Each call starts with no history. Call it outside
  /// Strategy::run.
  LBFGSResult minimize(const std::function<Tensor()>& loss, const std::vector<Variable>& variables,
                       Location where = Location::current()) const;

 private:
  LBFGSOptions options_;
};

}  // namespace candor
