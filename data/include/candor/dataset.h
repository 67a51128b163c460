#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <vector>

#include "candor/random.h"
#include "candor/tensor.h"

namespace candor {

namespace detail {
class Cursor;
struct Source;
struct DatasetAccess;
}  // namespace detail

/// Inputs, targets and weights: of one example, of a batch, or of a whole data set. `x` and `y` are
/// each one tensor or several. `y` and `sample_weight` may be left out.
struct Batch {
  Tensors x{};
  Tensors y{};
  Tensor sample_weight{};
};

struct ShuffleOptions {
  Seed seed{};
  bool reshuffle_each_iteration = true;
};

struct BatchOptions {
  bool drop_remainder = false;
};

/// What is padded is the first axis of an element's tensors, at its end.
struct PaddedBatchOptions {
  /// The lengths that a batch may have, in rising order. It gets the least that holds its elements.
  /// By default they are the multiples of 8 up to 64, and then four for each doubling: 80, 96, 112,
  /// 128, 160 and so on. They are few because each length needs a plan of its own.
  std::vector<std::int64_t> lengths{};
  double padding_value = 0;  ///< For `x`. A sample_weight that has an axis is padded with 0.
  std::optional<double> target_padding_value{};  ///< Without it, `y` is no sequence, and stays.
  std::vector<std::size_t> fixed_inputs{};       ///< The tensors of `x` that are no sequences.
  bool drop_remainder = false;
};

/// Gives the next element of one pass, or nothing at its end.
using Generator = std::function<std::optional<Batch>()>;

struct GeneratorOptions {
  /// Says that the elements are batches already, of up to this many rows.
  std::optional<std::int64_t> batch_size{};
};

/// A sequence of elements that can be gone through any number of times. Each transform returns a
/// new dataset and leaves this one as it is. One seed gives one order, with or without prefetch.
class Dataset {
 public:
  class Iterator;

  /// One element for each row of the tensors, which are shared and not copied.
  explicit Dataset(const Tensors& x, const Tensors& y = {}, const Tensor& sample_weight = {},
                   Location where = Location::current());
  explicit Dataset(const Batch& rows, Location where = Location::current());

  /// Calls `start` at the beginning of each pass, for that pass's generator. Its random ops draw
  /// anew for each element and each pass. The size is unknown.
  static Dataset from_generator(std::function<Generator()> start,
                                const GeneratorOptions& options = {},
                                Location where = Location::current());

  /// Draws each element at random from a buffer of the next `buffer_size`: by default, all.
  [[nodiscard]] Dataset shuffle(std::optional<std::int64_t> buffer_size = {},
                                const ShuffleOptions& options = {},
                                Location where = Location::current()) const;

  /// Stacks each `size` elements along a new first axis. The last batch may be smaller.
  [[nodiscard]] Dataset batch(std::int64_t size, const BatchOptions& options = {},
                              Location where = Location::current()) const;

  /// batch for sequences of different lengths. Give the model a mask, as with an Embedding's
  /// mask_zero, so that the padding changes no result.
  [[nodiscard]] Dataset padded_batch(std::int64_t size, const PaddedBatchOptions& options = {},
                                     Location where = Location::current()) const;

  /// padded_batch of elements whose first sequences are padded to the same length, which wastes
  /// less. What is left over at the end is batched in order of length. It changes the order of the
  /// elements, so for predict use padded_batch.
  [[nodiscard]] Dataset bucket_by_length(std::int64_t size, const PaddedBatchOptions& options = {},
                                         Location where = Location::current()) const;

  /// Applies `function` to each element as it is needed. Its random ops draw anew for each element
  /// and each pass, and a set_seed in it holds for that one call. It is fastest after batch.
  [[nodiscard]] Dataset map(std::function<Batch(const Batch&)> function,
                            Location where = Location::current()) const;

  /// `count` passes in a row: by default, without end.
  [[nodiscard]] Dataset repeat(std::optional<std::int64_t> count = {},
                               Location where = Location::current()) const;

  /// At most the first `count` elements, or all but those.
  [[nodiscard]] Dataset take(std::int64_t count, Location where = Location::current()) const;
  [[nodiscard]] Dataset skip(std::int64_t count, Location where = Location::current()) const;

  /// Prepares up to `count` elements ahead on a thread of its own, where earlier maps then run.
  [[nodiscard]] Dataset prefetch(std::int64_t count = 2,
                                 Location where = Location::current()) const;

  /// The number of elements in a pass; nothing if it is unknown, or has no end.
  std::optional<std::int64_t> size() const;

  /// Starts the next pass.
  Iterator begin() const;
  std::default_sentinel_t end() const { return {}; }

 private:
  friend struct detail::DatasetAccess;
  explicit Dataset(std::shared_ptr<const detail::Source> source) : source_(std::move(source)) {}

  std::shared_ptr<const detail::Source> source_;
};

/// One pass, for a range-based for.
class Dataset::Iterator {
 public:
  using value_type = Batch;
  using difference_type = std::ptrdiff_t;

  const Batch& operator*() const;
  const Batch* operator->() const { return &**this; }
  Iterator& operator++();
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !current_; }

 private:
  friend struct detail::DatasetAccess;
  explicit Iterator(std::shared_ptr<detail::Cursor> cursor) : cursor_(std::move(cursor)) {
    ++*this;
  }

  std::shared_ptr<detail::Cursor> cursor_;
  std::optional<Batch> current_;
};

}  // namespace candor
