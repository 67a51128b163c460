#pragma once

// Conversions between tensors and Eigen's matrices or spans. It is not part of <candor/candor.h>,
// and needs Eigen's headers.

#include <Eigen/Core>
#include <span>

#include "candor/tensor.h"

namespace candor {
namespace detail {
/// Fails if the tensor has more than two axes. A vector is a column.
Shape matrix_shape(const Tensor& tensor, Location where);
/// Fails unless the tensor has this dtype.
const void* data_as(const Tensor& tensor, DType dtype, Location where);
}  // namespace detail

/// Copies a matrix, an array or an expression, in either storage order. One that is a vector by its
/// type gives one axis, and any other gives (rows, columns).
template <class Derived>
Tensor to_tensor(const Eigen::DenseBase<Derived>& matrix, Location where = Location::current()) {
  using Scalar = typename Derived::Scalar;
  const Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows = matrix;
  const Shape shape =
      Derived::IsVectorAtCompileTime ? Shape{rows.size()} : Shape{rows.rows(), rows.cols()};
  return Tensor(std::span(rows.data(), static_cast<std::size_t>(rows.size())), shape, where);
}

/// Copies a tensor of up to two axes. A vector becomes a column.
template <Arithmetic T = float>
Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> to_matrix(const Tensor& tensor,
                                                           Location where = Location::current()) {
  using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Shape shape = detail::matrix_shape(tensor, where);
  const std::vector<T> values = tensor.to_vector<T>(where);
  return Eigen::Map<const Rows>(values.data(), shape[0], shape[1]);
}

/// The values in row-major order, with no copy, for as long as `tensor` holds them.
template <class T = float>
  requires std::same_as<T, float> || std::same_as<T, std::int32_t> || std::same_as<T, std::uint8_t>
std::span<const T> as_span(const Tensor& tensor, Location where = Location::current()) {
  return {static_cast<const T*>(detail::data_as(tensor, dtype_of<T>, where)),
          static_cast<std::size_t>(tensor.shape().elements())};
}

/// The span would outlive its values.
template <class T = float>
void as_span(const Tensor&& temporary) = delete;

}  // namespace candor
