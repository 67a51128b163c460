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

/// Two parts that have no row in common.
struct TrainTestSplit {
  Batch train;
  Batch test;
};

/// Deals the rows at random into two parts, each of them in random order.
TrainTestSplit train_test_split(const Batch& rows, const SplitOptions& options = {},
                                Location where = Location::current());

struct KFoldOptions {
  bool shuffle = true;    ///< Without it, each fold is a run of neighbouring rows.
  bool stratify = false;  ///< As in SplitOptions.
  Seed seed{};
};

/// The splits of k_fold. Each is made when it is asked for, so only one need be in memory.
class Folds {
 public:
  struct Iterator {
    TrainTestSplit operator*() const { return folds->at(index); }
    Iterator& operator++() { return ++index, *this; }
    bool operator==(const Iterator&) const = default;

    const Folds* folds;
    std::int64_t index;
  };

  std::int64_t size() const { return count_; }
  TrainTestSplit at(std::int64_t index, Location where = Location::current()) const;
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, count_}; }

 private:
  friend Folds k_fold(const Batch& rows, std::int64_t k, const KFoldOptions& options,
                      Location where);
  Folds() = default;

  Batch rows_;
  std::int64_t count_ = 0;
  std::vector<std::int64_t> order_;
  std::vector<std::int64_t> fold_of_row_;
};

/// `k` splits for cross-validation. Each row is tested in exactly one of them, and their test parts
/// differ in size by at most a row.
///
///     for (auto [train, test] : k_fold({x, y}, 5)) { ... }
Folds k_fold(const Batch& rows, std::int64_t k, const KFoldOptions& options = {},
             Location where = Location::current());

}  // namespace candor
