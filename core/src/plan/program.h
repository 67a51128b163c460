#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/op.h"
#include "graph/walk.h"
#include "replica/slice.h"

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
///   conv, matmul      relu(result + bias)                   extra: [bias]
///   batch_norm        relu(result + addend)                 extra: [addend]
///   batch_norm_sums   of g = relu_grad(dy + addend, y)      extra: y, [addend]; also returns g
struct Fused {
  bool bias = false;
  bool addend = false;
  bool relu = false;
};

struct Instruction {
  Op op;
  Attributes attributes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  int source;  ///< The node of the walk that is named if this fails.
  Fused fused{};
  Slice slice{};  ///< For an update or a receive, the part of each output that it writes.

  template <class T>
  const T& get() const {
    return std::get<T>(attributes);
  }
};

/// A flat array that is summed over the replicas.
struct Bucket {
  std::int64_t elements;
  DType dtype;  ///< float32 or int32.
  Transfer::Timing timing;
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

/// Whether an Op::map or Op::update computes in int32 rather than float32.
bool computes_in_integers(const Instruction& instruction);

}  // namespace candor::detail
