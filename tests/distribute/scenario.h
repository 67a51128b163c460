#pragma once

#include "support/support.h"

// Training runs that have to come out the same under any strategy.

namespace candor::test {

/// 65 images in batches of 16, so the last batch has one row.
Batch scenario_data(unsigned seed = 1, int rows = 65);

/// A convolutional network with synchronized BatchNorm, Dropout and L2 regularization.
Model scenario_model();

/// Everything that a run gives.
struct Outcome {
  History history;
  Logs evaluation;
  Tensor predictions;
  std::vector<Tensor> weights;
};

/// Three epochs of fit with shuffling, augmentation, sample weights and validation.
Outcome fit_scenario(const Strategy& strategy);
/// Three epochs of a hand-written loop, with a lazily built model and clipping.
Outcome loop_scenario(const Strategy& strategy);

void expect_same_outcome(const Outcome& actual, const Outcome& expected);

/// Expects every replica's copy of each variable to have the bits of the first one's.
void expect_identical_copies(const Strategy& strategy, const std::vector<Variable>& variables);

}  // namespace candor::test
