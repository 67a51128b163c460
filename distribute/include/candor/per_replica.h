#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "candor/dataset.h"

namespace candor {

namespace detail {
class Team;
struct StrategyAccess;
}  // namespace detail

/// One value for each replica of this process, in their order.
template <class T>
class PerReplica {
 public:
  using Parts = std::vector<T>;

  PerReplica(std::initializer_list<T> parts) : parts_(parts) {}
  explicit PerReplica(Parts parts) : parts_(std::move(parts)) {}

  const Parts& parts() const { return parts_; }

  /// Picks something out of each part, as in `results.transform([](auto& r) { return r.loss; })`.
  template <class Function>
  auto transform(Function function) const {
    std::vector<std::decay_t<std::invoke_result_t<Function&, const T&>>> picked;
    picked.reserve(parts_.size());
    for (const auto& part : parts_) picked.push_back(function(part));
    return PerReplica<typename decltype(picked)::value_type>(std::move(picked));
  }

 private:
  Parts parts_;
};

/// A global batch of n rows, cut among R replicas. Each takes the next ceil(n / R) rows while there
/// are any: 10 over 4 is 3, 3, 3, 1, and 1 over 4 is 1, 0, 0, 0.
class DistributedBatch : public PerReplica<Batch> {
 public:
  const Batch& whole() const { return whole_; }
  std::int64_t global_size() const { return whole_.x[0].shape()[0]; }

 private:
  friend struct detail::StrategyAccess;
  DistributedBatch(Batch whole, Parts parts)
      : PerReplica(std::move(parts)), whole_(std::move(whole)) {}

  Batch whole_;
};

/// A dataset whose batches come cut among a strategy's replicas.
class DistributedDataset {
 public:
  class Iterator;

  std::optional<std::int64_t> size() const { return batches_.size(); }

  /// Starts the next pass. Every worker has to, and all then read the chief's order.
  Iterator begin(Location where = Location::current()) const;
  std::default_sentinel_t end() const { return {}; }

 private:
  friend struct detail::StrategyAccess;
  DistributedDataset(Dataset batches, std::shared_ptr<detail::Team> team)
      : batches_(std::move(batches)), team_(std::move(team)) {}

  Dataset batches_;
  std::shared_ptr<detail::Team> team_;
};

/// One pass, for a range-based for.
class DistributedDataset::Iterator {
 public:
  using value_type = DistributedBatch;
  using difference_type = std::ptrdiff_t;

  const DistributedBatch& operator*() const;
  const DistributedBatch* operator->() const { return &**this; }
  Iterator& operator++();
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t end) const { return whole_ == end; }

 private:
  friend struct detail::StrategyAccess;
  Iterator(Dataset::Iterator whole, std::shared_ptr<detail::Team> team, Location where);
  void cut();

  Dataset::Iterator whole_;
  std::shared_ptr<detail::Team> team_;
  Location where_;
  std::optional<DistributedBatch> current_;
};

}  // namespace candor
