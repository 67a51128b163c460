#pragma once

#include <cstdint>
#include <optional>

#include "candor/layer.h"

namespace candor {

/// How the outputs of two directions become one. With none, both are returned.
enum class MergeMode : std::uint8_t { concat, sum, mul, ave, none };

struct BidirectionalOptions {
  MergeMode merge_mode = MergeMode::concat;
  /// It must go the other way. By default, a new layer with the first one's options.
  std::optional<Layer> backward_layer{};
  std::string name{};
};

/// Runs a recurrent layer over a sequence, and another over it from its end. With return_sequences,
/// both outputs are in the order of the input, and zeros at masked steps. States, in and out, are
/// those of the first layer and then those of the second. Merged by concatenation,
/// (batch, time, features) gives (batch, [time,] 2 units).
struct Bidirectional : Layer {
  explicit Bidirectional(const Layer& layer, const BidirectionalOptions& options = {},
                         Location where = Location::current());
};

/// Applies `layer` to each step of (batch, time, ...), with the steps as rows of one batch.
struct TimeDistributed : Layer {
  explicit TimeDistributed(const Layer& layer, const LayerOptions& options = {},
                           Location where = Location::current());
};

struct SpectralNormalizationOptions {
  int power_iterations = 1;
  std::string name{};
};

/// Keeps the largest singular value of a layer's kernel, or embeddings, near 1. Each call in
/// training first divides that weight, in place, by an estimate of it. All axes but the last count
/// as the matrix's rows. Weights: vector_u (1, last axis), which carries the estimate on.
struct SpectralNormalization : Layer {
  explicit SpectralNormalization(const Layer& layer,
                                 const SpectralNormalizationOptions& options = {},
                                 Location where = Location::current());
};

/// From (batch, features) to (batch, n, features).
struct RepeatVector : Layer {
  explicit RepeatVector(std::int64_t n, const LayerOptions& options = {},
                        Location where = Location::current());
};

}  // namespace candor
