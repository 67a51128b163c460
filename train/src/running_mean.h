#pragma once

#include <vector>

#include "candor/tensor.h"

namespace candor::detail {

/// A weighted mean over batches, kept in float64. A batch's sums wait for their step to compute
/// them, so that adding one does not run the model a second time.
class RunningMean {
 public:
  /// Adds each of `values`, weighted by `sample_weight` if that is defined.
  void add(const Tensor& values, const Tensor& sample_weight = {});
  /// Adds a scalar that is the mean of `count` values.
  void add_mean(const Tensor& mean, double count);

  /// 0 if nothing has been added.
  double value();

 private:
  struct Batch {
    Tensor total;
    double scale;
    Tensor weight;  ///< Undefined if `count` is the weight.
    double count;
  };

  void push(Batch batch);
  void settle();

  std::vector<Batch> waiting_;
  double total_ = 0;
  double weight_ = 0;
};

}  // namespace candor::detail
