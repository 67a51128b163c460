#include "muon.h"

#include <algorithm>
#include <cmath>

#include "candor/ops.h"
#include "weight_groups.h"

namespace candor::detail {
namespace {

/// Pushes every singular value toward 1, and keeps the singular vectors. The quintic's coefficients
/// trade exactness for a steep start, so the values end between about 0.7 and 1.2.
Tensor orthogonalize(const Tensor& matrix, std::int64_t iterations) {
  const bool is_tall = matrix.shape()[0] > matrix.shape()[1];
  Tensor x = is_tall ? transpose(matrix) : matrix;  // Which keeps the Gram matrix small.
  x = x / maximum(sqrt(sum(square(x))), 1e-12F);
  for (std::int64_t i = 0; i < iterations; ++i) {
    const Tensor gram = matmul(x, transpose(x));
    x = 3.4445F * x + matmul(-4.775F * gram + 2.0315F * matmul(gram, gram), x);
  }
  return is_tall ? transpose(x) : x;
}

}  // namespace

bool Orthogonalizer::takes(const Variable& weight) const {
  return weight.shape().rank() >= 2 && weight.shape().elements() > 0 &&
         std::ranges::none_of(excluded,
                              [&](const std::string& name) { return is_named(weight, name); });
}

Tensor Orthogonalizer::direction(const Tensor& gradient, Tensor& velocity) const {
  velocity = velocity * momentum + gradient;
  const Tensor ahead = nesterov ? velocity * momentum + gradient : velocity;
  const std::int64_t filters = gradient.shape()[-1];
  const std::int64_t inputs = gradient.shape().elements() / filters;
  // So that each filter moves by about 1, even where there are too many to be orthogonal.
  const double gain =
      std::sqrt(std::max(1.0, static_cast<double>(filters) / static_cast<double>(inputs)));
  return reshape(orthogonalize(reshape(ahead, {inputs, filters}), iterations) * gain,
                 gradient.shape());
}

Tensor excess_norm(const Tensor& kernel) {
  const Tensor mean_square = sum(square(kernel)) / kernel.shape()[-1];
  return where(mean_square > 0.0F, 1.0F - rsqrt(maximum(mean_square, 1e-30F)), 0.0F);
}

}  // namespace candor::detail
