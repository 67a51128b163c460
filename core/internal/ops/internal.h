#pragma once

#include <span>
#include <string_view>

#include "candor/random.h"
#include "candor/tensor.h"
#include "graph/node.h"
#include "ops/calls.h"
#include "runtime/record.h"

// Ops that the library's own code uses and users do not need.

namespace candor::detail {

/// `x` itself if it is float32 or float64, and otherwise as float32.
Tensor to_float(const Tensor& x);

/// What an op on these has to compute in: float64 if any is, and otherwise float32.
template <class... More>
DType real_dtype_of(const Tensor& first, const More&... more) {
  DType dtype = real_dtype(first.dtype());
  ((dtype = promote(dtype, more.dtype())), ...);
  return dtype;
}

/// An element-wise function by its row. Fails unless it is given as many operands as it takes.
Tensor map(Function function, const Tensors& operands);

/// Records a node with several results, and returns those.
Tensors record_tuple(const Primitive& primitive, Nodes inputs, Tuple results,
                     Attributes attributes);

/// For a tensor that has just been recorded.
inline Tensor with_role(Tensor x, Role role) {
  node_of(x)->role = role;
  return x;
}

/// Undoes a broadcast to `x`'s shape by summing.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// The shape that both broadcast to. Fails if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// `wanted`, with its -1 worked out. Fails unless it holds as many values as `from`.
Shape resolve_reshape(const Shape& from, const Shape& wanted);

/// A position from 0 for an axis that may count from the end. Fails if there is none.
int axis_in(const Shape& shape, int axis);

/// Fails unless `indices` has an integer dtype; returns it as int32.
Tensor to_indices(const Tensor& indices, std::string_view role);

/// Labels of any dtype as int32. A fraction becomes -1, which kernels report, and not some class.
Tensor to_class_numbers(const Tensor& labels);

/// `values` times `sample_weight`, which may be undefined, or leave out trailing axes.
Tensor weighted(const Tensor& values, const Tensor& sample_weight);

/// For each of `bins`, the sum of the `weights` whose entry in `indices` is that bin.
Tensor histogram(const Tensor& weights, const Tensor& indices, std::int64_t bins);

bool is_broadcast(const Node& node);
/// An Op::strided_read or strided_write. Fails unless it stays in bounds.
Tensor checked_strided(Op op, const Tensor& x, const Shape& shape, const Strides& strides);

/// `x`. Computing it fails with `complaint` if a value is outside [0, 1].
Tensor checked_unit_range(const Tensor& x, Diagnostic complaint);

/// Its inputs are the value and then the tensors that its gradient function serves.
extern const Primitive custom_gradient_primitive;

/// Values from 0 to 1, or around 0 with a deviation of 1.
Tensor draw_values(Distribution distribution, const Shape& shape, Seed seed);

/// min(relu(x), 6), as one function that products and batch norms can take in.
Tensor relu6(const Tensor& x, Location where = Location::current());

}  // namespace candor::detail
