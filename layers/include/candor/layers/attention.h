#pragma once

#include <optional>

#include "candor/layer.h"

// Each of these layers takes x, {query, value} or {query, value, key}, all (batch, time, features).
// The value is by default the query, and the key the value. A last bool input is Keras's
// attention_mask: (batch, queries, keys), or with an axis for the heads before the queries, and
// true where a query may see a key. Padding in the key or the value is hidden, and the result has
// the query's mask.
//
// What Keras passes with each call is an option here: use_causal_mask lets step t see only the
// steps up to t, and return_attention_scores adds the weights as a second result.

namespace candor {

struct MultiHeadAttentionOptions {
  std::optional<std::int64_t> value_dim{};  ///< key_dim by default.
  double dropout = 0;
  bool use_bias = true;
  std::vector<std::int64_t> output_shape{};  ///< After the time axis. The query's by default.
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  bool rotary = false;  ///< Applies RotaryPositions to the queries and the keys.
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  Seed seed{};
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint bias_constraint{};
  std::optional<double> max_wavelength{};    ///< Of the RotaryPositions.
  std::vector<double> wavelength_factors{};  ///< Likewise.
};

/// Projects its inputs to `num_heads` heads of `key_dim` each, applies `attention`, and projects
/// the heads back to (batch, queries, features). The scores are (batch, heads, queries, keys).
/// Weights: a kernel (features, heads, depth) and a bias (heads, depth) in each of query, key and
/// value; then a kernel (heads, value_dim, features) and a bias (features) in attention_output.
struct MultiHeadAttention : Layer {
  MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                     const MultiHeadAttentionOptions& options = {},
                     Location where = Location::current());
};

struct GroupQueryAttentionOptions {
  double dropout = 0;
  bool use_bias = true;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  bool rotary = false;
  Initializer kernel_initializer = GlorotUniform();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer bias_regularizer{};
  Seed seed{};
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint bias_constraint{};
  std::optional<double> max_wavelength{};    ///< Of the RotaryPositions.
  std::vector<double> wavelength_factors{};  ///< Likewise.
};

/// MultiHeadAttention in which neighbouring heads share a key and a value, which makes a
/// KeyValueCache smaller. It gives (batch, queries, features).
struct GroupQueryAttention : Layer {
  GroupQueryAttention(std::int64_t head_dim, std::int64_t num_query_heads,
                      std::int64_t num_key_value_heads,
                      const GroupQueryAttentionOptions& options = {},
                      Location where = Location::current());
};

enum class ScoreMode {
  dot,     ///< scale * query . key
  concat,  ///< concat_score_weight * sum(tanh(scale * (query + key)))
};

struct AttentionOptions {
  bool use_scale = false;
  ScoreMode score_mode = ScoreMode::dot;
  double dropout = 0;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  Seed seed{};
  bool trainable = true;
  std::string name{};
};

/// Luong's attention, with no projections: softmax(scores) . value, which is (batch, queries, the
/// value's features). The scores are (batch, queries, keys).
/// Weights: the scalars scale and concat_score_weight, if they are used.
struct Attention : Layer {
  explicit Attention(const AttentionOptions& options = {}, Location where = Location::current());
};

struct AdditiveAttentionOptions {
  bool use_scale = true;
  double dropout = 0;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  Seed seed{};
  bool trainable = true;
  std::string name{};
};

/// Bahdanau's attention: softmax(scores) . value, with the scores sum(scale * tanh(query + key)),
/// in the shapes of Attention.
/// Weights: scale (features).
struct AdditiveAttention : Layer {
  explicit AdditiveAttention(const AdditiveAttentionOptions& options = {},
                             Location where = Location::current());
};

}  // namespace candor
