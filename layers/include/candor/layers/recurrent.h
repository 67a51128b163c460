#pragma once

#include <vector>

#include "candor/layers/activation.h"

// Recurrent layers take (batch, time, features), and after it their first states, which are zeros
// if left out: lstm({x, h, c}). They give the last step's output, (batch, units).
//
// - return_sequences gives every step's instead: (batch, time, units).
// - return_state also gives the last states, each (batch, units).
// - go_backwards starts from the last step. The outputs, and their mask, are in that order.
// - stateful starts each row from the states in which that row of the batch before ended, until
//   reset_states(). Gradients stop there.
// - dropout is of the input's features, and recurrent_dropout of the state's units. An example
//   loses the same ones at all steps and gates.
// - A masked step changes no state. Its output is the one before it, or with zero_output_for_mask
//   zeros.

namespace candor {

struct SimpleRNNOptions {
  ActivationFunction activation = "tanh";
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  double dropout = 0;
  double recurrent_dropout = 0;
  Seed seed{};
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool zero_output_for_mask = false;
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint recurrent_constraint{};
  Constraint bias_constraint{};
};

/// h = activation(x kernel + h recurrent_kernel + bias).
/// Weights: kernel (features, units), recurrent_kernel (units, units) and bias (units).
struct SimpleRNN : Layer {
  explicit SimpleRNN(std::int64_t units, const SimpleRNNOptions& options = {},
                     Location where = Location::current());
};

struct GRUOptions {
  ActivationFunction activation = "tanh";
  ActivationFunction recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  double dropout = 0;
  double recurrent_dropout = 0;
  Seed seed{};
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool reset_after = true;  ///< False applies the reset gate to h, before the product.
  bool zero_output_for_mask = false;
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint recurrent_constraint{};
  Constraint bias_constraint{};
};

/// A gated recurrent unit. With a = x kernel + bias[0] and b = h recurrent_kernel + bias[1], each
/// in three parts:
///
///     z = sigmoid(a0 + b0),  r = sigmoid(a1 + b1),  h = z * h + (1 - z) * tanh(a2 + r * b2)
///
/// Weights: kernel (features, 3 units), recurrent_kernel (units, 3 units) and bias (2, 3 units), or
/// (3 units) without reset_after.
struct GRU : Layer {
  explicit GRU(std::int64_t units, const GRUOptions& options = {},
               Location where = Location::current());
};

struct LSTMOptions {
  ActivationFunction activation = "tanh";
  ActivationFunction recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
  Initializer bias_initializer = Zeros();
  bool unit_forget_bias = true;  ///< Starts the forget gate's bias at 1.
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  double dropout = 0;
  double recurrent_dropout = 0;
  Seed seed{};
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool zero_output_for_mask = false;
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint recurrent_constraint{};
  Constraint bias_constraint{};
};

/// Long short-term memory, with the states h and c. With i, f, g and o the four parts of
/// x kernel + h recurrent_kernel + bias:
///
///     c = sigmoid(f) * c + sigmoid(i) * tanh(g),  h = sigmoid(o) * tanh(c)
///
/// Weights: kernel (features, 4 units), recurrent_kernel (units, 4 units) and bias (4 units).
struct LSTM : Layer {
  explicit LSTM(std::int64_t units, const LSTMOptions& options = {},
                Location where = Location::current());
};

// A cell is one step of such a layer, with the same weights. It takes (batch, features) and the
// states, which are zeros if left out, and gives the output and the next states.

struct SimpleRNNCellOptions {
  ActivationFunction activation = "tanh";
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint recurrent_constraint{};
  Constraint bias_constraint{};
};

/// One step of SimpleRNN, from {x, h} to {output, h}. x is (batch, features), and the others are
/// (batch, units).
struct SimpleRNNCell : Layer {
  explicit SimpleRNNCell(std::int64_t units, const SimpleRNNCellOptions& options = {},
                         Location where = Location::current());
};

struct GRUCellOptions {
  ActivationFunction activation = "tanh";
  ActivationFunction recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
  Initializer bias_initializer = Zeros();
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  bool reset_after = true;
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint recurrent_constraint{};
  Constraint bias_constraint{};
};

/// One step of GRU, from {x, h} to {output, h}. x is (batch, features), and the others are
/// (batch, units).
struct GRUCell : Layer {
  explicit GRUCell(std::int64_t units, const GRUCellOptions& options = {},
                   Location where = Location::current());
};

struct LSTMCellOptions {
  ActivationFunction activation = "tanh";
  ActivationFunction recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
  Initializer bias_initializer = Zeros();
  bool unit_forget_bias = true;  ///< Starts the forget gate's bias at 1.
  Regularizer kernel_regularizer{};
  Regularizer recurrent_regularizer{};
  Regularizer bias_regularizer{};
  bool trainable = true;
  std::string name{};
  Constraint kernel_constraint{};
  Constraint recurrent_constraint{};
  Constraint bias_constraint{};
};

/// One step of LSTM, from {x, h, c} to {output, h, c}. x is (batch, features), and the others are
/// (batch, units).
struct LSTMCell : Layer {
  explicit LSTMCell(std::int64_t units, const LSTMCellOptions& options = {},
                    Location where = Location::current());
};

struct RNNOptions {
  std::vector<std::int64_t> state_sizes{};  ///< The units of each state of a cell of yours.
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool zero_output_for_mask = false;
  std::string name{};
};

/// Calls `cell` once for each step of (batch, time, features): a built-in cell, or any layer from
/// {x, states...} to {output, states...}.
struct RNN : Layer {
  explicit RNN(const Layer& cell, const RNNOptions& options = {},
               Location where = Location::current());
};

}  // namespace candor
