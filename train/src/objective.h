#pragma once

#include <string>
#include <vector>

#include "candor/history.h"
#include "candor/model.h"
#include "checks/checks.h"
#include "compiled.h"
#include "running_mean.h"
#include "specs.h"

namespace candor::detail {

/// A compiled model's losses and metrics, matched to its outputs, with their running means.
class Objective {
 public:
  /// `outputs` and `targets` are any one batch's. Fails if their numbers do not fit what was
  /// compiled.
  Objective(const Model& model, const Compiled& compiled, const Tensors& outputs,
            const Tensors& targets);

  /// Adds every mistake in comparing `outputs` with `targets`, which may be a whole data set's.
  void check(const Tensors& outputs, const Tensors& targets, std::string_view targets_name,
             Findings& findings) const;

  /// Runs the model on a batch, adds the result to the means, and returns the loss to minimize.
  Tensor measure(const Batch& batch, const Context& ctx) {
    return measure(batch, model_(batch.x, ctx));
  }
  Tensor measure(const Batch& batch, const Tensors& predictions);

  Logs logs();
  void reset();

 private:
  struct Scored {
    MetricSpec metric;
    RunningMean mean{};
  };

  struct Output {
    std::string name;
    Loss loss;
    double weight;
    RunningMean mean{};
    std::vector<Scored> metrics{};
  };

  void check_counts(const Tensors& outputs, const Tensors& targets) const;

  Model model_;
  std::vector<Output> outputs_;
  RunningMean loss_;
};

}  // namespace candor::detail
