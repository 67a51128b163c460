#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "candor/model.h"

namespace candor::detail {

/// Batches for fit, evaluate or predict, from tensors or from a Dataset.
struct Feed {
  Dataset batches;
  /// Every target, if they are in memory, so that all can be checked at the start.
  Tensors all_targets{};
};

/// Checks whole tensors against the model's Inputs, so that a message gives the shapes that the
/// user passed and not a batch's.
void check_whole_inputs(const Model& model, const Tensors& x);

/// Batches the rows of tensors. `role` names them in messages.
Feed feed_of_rows(const Batch& rows, std::optional<std::int64_t> batch_size, bool shuffle,
                  std::string_view role);

/// The first rows for training and the last for validation, by options.validation_split.
std::pair<Feed, Feed> split_feeds(const Batch& rows, const FitOptions& options);

/// Fails unless `batches` has been batched once and has a batch in it.
Feed feed_of_dataset(const Dataset& batches, const Model& model, std::string_view role);

/// The size given to the last call of batch, if any.
std::optional<std::int64_t> batch_size_of(const Dataset& batches);

/// Fails if there is none.
const Batch& first_batch(const DistributedDataset::Iterator& pass, std::string_view role);

/// The number of batches, if it is known. Fails if there is no end to them.
std::optional<std::int64_t> require_end(const Dataset& batches, std::string_view role);

/// Fails if an option that only tensors can use is set.
void refuse_for_dataset(std::string_view option, bool is_set, std::string_view instead);

}  // namespace candor::detail
