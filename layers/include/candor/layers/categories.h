#pragma once

#include <string>
#include <vector>

#include "candor/layer.h"

// Layers whose inputs are class numbers, from 0: integers, or floats that are whole.

namespace candor {

struct EmbeddingOptions {
  Initializer embeddings_initializer = RandomUniform();
  Regularizer embeddings_regularizer{};
  bool trainable = true;
  std::string name{};
  bool mask_zero = false;        ///< The id 0 is padding, and the result has a mask that says so.
  DType dtype = DType::float32;  ///< Or float64, which the layers after it then take up.
  Constraint embeddings_constraint{};
};

/// Looks up a learned vector for each number, from (batch, ...) to (batch, ..., output_dim).
/// Weights: embeddings (input_dim, output_dim).
struct Embedding : Layer {
  Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {},
            Location where = Location::current());
};

enum class OutputMode {
  multi_hot,  ///< Whether each category is among an example's numbers: (batch, n) gives (batch,
              ///< tokens).
  count,      ///< How often it is.
  one_hot,    ///< A row for each number. (batch, 1) counts as (batch).
};

struct CategoryEncodingOptions {
  OutputMode output_mode = OutputMode::multi_hot;
  std::string name{};
};

/// Turns class numbers into zeros and ones, along a last axis of num_tokens: see OutputMode.
struct CategoryEncoding : Layer {
  explicit CategoryEncoding(std::int64_t num_tokens, const CategoryEncodingOptions& options = {},
                            Location where = Location::current());
  /// Keeps the categories' names, so that they are saved with the model: see vocabulary_of.
  explicit CategoryEncoding(const std::vector<std::string>& vocabulary,
                            const CategoryEncodingOptions& options = {},
                            Location where = Location::current());
};

/// The names that a CategoryEncoding was given, as in `vocabulary_of(model.get_layer("island"))`.
std::vector<std::string> vocabulary_of(const LayerBase& encoding,
                                       Location where = Location::current());

}  // namespace candor
