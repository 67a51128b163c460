#pragma once

#include "candor/dataset.h"

namespace candor {

struct SplitOptions {
  double test_size = 0.25;  ///< The share of the rows, which is rounded up.
  /// Gives each class its share of both parts, to within a row. The classes are the first tensor
  /// of `y`: class numbers, or one-hot rows.
  bool stratify = false;
  Seed seed{};
};

struct TrainTestSplit {
  Batch train;
  Batch test;
};

/// Deals the rows at random into two parts, each of them in random order.
TrainTestSplit train_test_split(const Batch& rows, const SplitOptions& options = {},
                                Location where = Location::current());

}  // namespace candor
