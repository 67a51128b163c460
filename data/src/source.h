#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "candor/dataset.h"

namespace candor::detail {

/// One pass in progress. Each call gives the next element, computed and with no history; after the
/// last, it gives nothing, however often it is called.
using Next = std::function<std::optional<Batch>()>;

/// A stage of a pipeline. `pass` tells passes apart; all randomness follows from it and a seed, so
/// none depends on when, or on which thread, an element is made.
struct Source {
  std::function<Next(std::uint64_t pass)> open;
  std::optional<std::int64_t> size;         ///< Nothing if there is no end.
  std::vector<std::int64_t> batch_sizes{};  ///< One for each call of batch.

  /// While the elements are only rows of `table` in some order, stages reorder their numbers
  /// instead, and batch copies each row once. Otherwise `order` is empty.
  Batch table{};
  std::function<std::vector<std::int64_t>(std::uint64_t pass)> order{};
};

/// The source whose elements are the rows of `table` that `order` lists: `size` of them.
Source rows_source(const Batch& table, std::int64_t size,
                   std::function<std::vector<std::int64_t>(std::uint64_t)> order);

struct DatasetState {
  explicit DatasetState(Source made) : source(std::move(made)) {}

  const Source source;
  std::atomic<std::uint64_t> passes = 0;
};

struct DatasetAccess {
  static const Source& source(const Dataset& dataset) { return dataset.state_->source; }
  static Dataset wrap(Source source) {
    return Dataset(std::make_shared<DatasetState>(std::move(source)));
  }
};

}  // namespace candor::detail
