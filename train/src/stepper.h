#pragma once

#include <optional>
#include <string_view>

#include "feed.h"
#include "objective.h"
#include "progress.h"
#include "scoreboard.h"

namespace candor::detail {

/// A model's train step or test step, on its strategy: the user's own, or else the usual one.
class Stepper {
 public:
  struct Purpose {
    bool trains = false;
    ClassWeights class_weight{};
    std::string_view targets_name = "the targets";
  };

  /// Runs the model on the feed's `first` batch without computing it, which also builds it, and
  /// adds what is wrong to `findings`. What a step of the user's own does with a batch is unknown,
  /// so it is checked only as it runs.
  Stepper(Purpose purpose, const Model& model, const Compiled& compiled, const Feed& feed,
          const Batch& first, Findings& findings);

  /// The names of the results; nothing for a step of the user's own.
  const std::optional<std::vector<std::string>>& keys() const { return keys_; }

  /// Runs one step on every replica.
  void run(const DistributedBatch& batch, Scoreboard& scores) const;

  /// The means over the rest of a pass.
  Logs run_pass(DistributedDataset::Iterator batch, Progress* progress = nullptr) const;

 private:
  Results step(const Batch& rows) const;

  Model model_;
  Strategy strategy_;
  Compiled compiled_;
  Purpose purpose_;
  Context context_;
  std::optional<std::vector<std::string>> keys_;
  std::optional<Objective> objective_;  ///< For the usual step.
};

}  // namespace candor::detail
