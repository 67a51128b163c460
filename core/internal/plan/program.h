#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "candor/precision.h"
#include "graph/op.h"
#include "graph/walk.h"
#include "plan/slice.h"

namespace candor::detail {

/// A tensor in a program. Views of one tensor share its storage.
struct Value {
  int storage;
  Shape shape;
  DType dtype;

  std::int64_t elements() const { return shape.elements(); }
  std::size_t bytes() const { return static_cast<std::size_t>(elements()) * size_of(dtype); }
};

/// Work that a pass has folded into an instruction. Its extra inputs follow the op's own.
///
///   a product         mask(relu(batch_norm(result + bias) + addend))
///                     extra: [bias], [moments, gamma, beta], [addend], [y]
///   batch_norm        relu(result + addend)                 extra: [addend]
///   batch_norm_sums   of g = mask(dy + addend)              extra: y, [addend]; also returns g
///
/// A product is a matmul, conv or conv_input_grad, and mask(g) is relu_grad(g, y).
struct Fused {
  bool upsampled = false;  ///< A convolution's images, or their gradient, are at half the size.
  bool bias = false;
  std::optional<float> norm{};  ///< The batch norm's epsilon.
  bool addend = false;
  bool relu = false;
  bool mask = false;
  float cap = no_cap;  ///< Of the ReLU and the mask.

  /// A scatter_add with this does not make its table of so many rows. It gives the sums for the
  /// rows that were picked, and their places, in order; what is left over has zeros, and this.
  std::int64_t table_rows = 0;
  /// The argument of an update that is such sums. Their places follow the gate.
  std::optional<std::size_t> rows_argument{};

  // The places of a product's extra inputs.
  static constexpr std::size_t bias_at = 2;
  std::size_t norm_at() const { return bias_at + (bias ? 1 : 0); }
  std::size_t addend_at() const { return norm_at() + (norm ? 3 : 0); }
  std::size_t mask_at() const { return addend_at() + (addend ? 1 : 0); }
};

struct RowBlocks;

struct Instruction {
  Op op;
  Attributes attributes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  int source;  ///< The node of the walk that is named if this fails.
  Fused fused{};
  ProductPrecision precision =
      ProductPrecision::float32;  ///< The least that a product may multiply in.
  Slice slice{};  ///< For an update or a receive, the part of each output that it writes.
  const Primitive* primitive = nullptr;
  /// Its second input may be a weight that outlasts many runs.
  bool infers = false;
  std::shared_ptr<const RowBlocks> row_blocks{};  ///< For an Op::plain that a pass has made.
  DType computes_in = DType::float32;             ///< For a map or an update.

  template <class T>
  const T& get() const {
    return std::get<T>(attributes);
  }
};

/// A flat array that is summed over the replicas.
struct Bucket {
  std::int64_t elements;
  DType dtype;  ///< One that `promote` gives.
  Transfer::Timing timing;
  Bound bound{};
};

/// A graph's structure without its data: what passes rewrite and back ends compile.
struct Program {
  int storages = 0;
  std::vector<int> inputs;   ///< The storage of each node that has a value, in the walk's order.
  std::vector<int> outputs;  ///< The storage of each root, and of each result of an update.
  std::vector<Instruction> instructions;
  std::vector<Bucket> buckets;  ///< In the order in which they are awaited.
};

/// Whether the walk stopped at this node because it has a value.
inline bool is_input(const Walk& walk, int index) {
  return walk.inputs(index).empty() && walk[index]->op() != Op::iota;
}

Program lower(const Walk& walk);

/// That of an Op::map or Op::update, even if it has only one term.
Formula formula_of(const Instruction& instruction);

/// Whether its result is empty, or all zeros because every sum in it has no terms.
bool gives_only_zeros(const Instruction& instruction);

/// As in "conv+bias+relu".
std::string name_of(const Instruction& instruction);
/// What the definition of a product or of attention asks for, padding included; else 0.
double multiplications_of(const Instruction& instruction);

}  // namespace candor::detail
