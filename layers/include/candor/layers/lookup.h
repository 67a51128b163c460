#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "candor/layers/categories.h"

// Layers that turn values into int32 class numbers, by a table that is saved among their options.
// With an `output_mode`, they go on to encode those as CategoryEncoding does.

namespace candor {

struct DiscretizationOptions {
  std::vector<double> bin_boundaries{};    ///< In rising order.
  std::optional<std::int64_t> num_bins{};  ///< For adapt.
  std::optional<OutputMode> output_mode{};
  std::string name{};
};

/// Gives each value the number of its bin, which is how many boundaries are at or below it. NaN
/// goes to the last bin. The shape stays, unless there is an `output_mode`.
struct Discretization : Layer {
  explicit Discretization(const DiscretizationOptions& options,
                          Location where = Location::current());

  /// Puts the boundaries at the quantiles of all values of `x`, so that the bins are equally full.
  void adapt(const Tensor& x, Location where = Location::current()) const;
};

struct IntegerLookupOptions {
  std::vector<std::int64_t> vocabulary{};
  std::optional<std::int64_t> max_tokens{};  ///< For adapt: the most class numbers, all counted.
  std::optional<std::int64_t> mask_token{};  ///< Padding, for an Embedding with mask_zero.
  bool invert = false;                       ///< From class numbers back to values, -1 if unknown.
  std::optional<OutputMode> output_mode{};
  std::string name{};
};

/// Numbers whole values, such as ids, from 0: first the mask token if there is one, then one number
/// for all unknown values, and then the vocabulary in its order. The shape stays, unless there is
/// an `output_mode`.
struct IntegerLookup : Layer {
  explicit IntegerLookup(const IntegerLookupOptions& options = {},
                         Location where = Location::current());

  /// Takes the vocabulary from `x`: the most frequent value first and, on a tie, the largest.
  void adapt(const Tensor& x, Location where = Location::current()) const;
  /// How many class numbers there are, which is the input_dim for an Embedding.
  std::int64_t vocabulary_size() const;
};

}  // namespace candor
