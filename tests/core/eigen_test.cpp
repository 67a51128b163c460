#include <candor/eigen.h>

#include "support/support.h"

namespace candor::test {
namespace {

TEST(EigenConversion, KeepsRowsAndColumns) {
  Eigen::MatrixXd matrix(2, 3);
  matrix << 1, 2, 3, 4, 5, 6;
  expect_close(to_tensor(matrix), Tensor({1., 2., 3., 4., 5., 6.}, {2, 3}));
  expect_close(to_tensor(matrix.row(1).array() + 1), Tensor({5., 6., 7.}, {3}));
  EXPECT_TRUE(to_matrix<double>(to_tensor(matrix)) == matrix);
  EXPECT_EQ(to_matrix(ones({4})).rows(), 4);
  expect_error("invalid-shape", {"(1, 2, 3)"}, [] { to_matrix(ones({1, 2, 3})); });
}

TEST(EigenConversion, ASpanHasTheTensorsOwnValues) {
  const Tensor numbers = arange(3) * 2;
  const std::span values = as_span<std::int32_t>(numbers);
  EXPECT_EQ(std::vector(values.begin(), values.end()), (std::vector{0, 2, 4}));
  expect_close(Tensor(values, {3}), numbers);
  expect_error("dtype-mismatch", {"float32", "int32"}, [&] { as_span(numbers); });
}

}  // namespace
}  // namespace candor::test
