#include <cmath>
#include <limits>

#include "support/support.h"

namespace candor::test {
namespace {

Tensor counting(const Shape& shape) { return reshape(arange(shape.elements()), shape); }

TEST(Array, SlicesAsPythonDoes) {
  const Tensor x = arange(6);
  expect_values(slice(x, {{1, 4}}), {1, 2, 3});
  expect_values(slice(x, {{.begin = -2}}), {4, 5});
  expect_values(slice(x, {{.end = -1, .step = 2}}), {0, 2, 4});
  expect_values(slice(x, {{.step = -1}}), {5, 4, 3, 2, 1, 0});
  expect_values(slice(x, {{4, 0, -3}}), {4, 1});
  expect_values(slice(x, {{4, 2}}), {});
  expect_values(slice(counting({3, 4}), {{.step = -2}, {1, 3}}), {9, 10, 1, 2});
}

TEST(Array, MovesValuesOfEveryDtype) {
  for (const DType dtype : {DType::float32, DType::int32, DType::uint8}) {
    const Tensor x = cast(counting({2, 3}), dtype);
    expect_values(transpose(x), {0, 3, 1, 4, 2, 5});
    expect_values(pad(x, {{1, 0}, {0, 1}}), {0, 0, 0, 0, 0, 1, 2, 0, 3, 4, 5, 0});
    expect_values(concat({x, zeros({2, 0}, dtype), slice(x, {{}, {0, 1}})}, 1),
                  {0, 1, 2, 0, 3, 4, 5, 3});
    expect_values(gather(x, Tensor({2, 0, 2}, {3}), 1), {2, 0, 2, 5, 3, 5});
    expect_values(broadcast_to(slice(x, {{}, {1, 2}}), {2, 2, 2}), {1, 1, 4, 4, 1, 1, 4, 4});
    EXPECT_EQ(stack({x, x}, -1).dtype(), dtype);
  }
  expect_values(stack({arange(2), ones({2}) / 2}, 1), {0, 0.5, 1, 0.5});
  expect_values(to_categorical(Tensor({2.0, 0.0}, {2, 1}), 3), {0, 0, 1, 1, 0, 0});
}

TEST(Array, TransposesALargeTensorAcrossThreads) {
  const std::vector<int> moved = transpose(counting({31, 47, 53}), {2, 0, 1}).to_vector<int>();
  std::vector<int> expected;
  for (int k = 0; k < 53; ++k) {
    for (int row = 0; row < 31 * 47; ++row) expected.push_back(row * 53 + k);
  }
  EXPECT_EQ(moved, expected);
}

/// Folds the axes in `mask` with plain loops.
std::vector<double> fold(const Tensor& x, unsigned mask, double start,
                         double (*combine)(double, double)) {
  const Shape& shape = x.shape();
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    count *= ((mask >> axis) & 1U) != 0 ? 1 : shape[axis];
  }
  std::vector<double> results(count, start);
  const std::vector<double> values = x.to_vector<double>();
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    std::int64_t rest = i;
    std::int64_t target = 0;
    std::int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      if (((mask >> axis) & 1U) != 0) continue;
      target += rest % shape[axis] * stride;
      stride *= shape[axis];
    }
    results[target] = combine(results[target], values[i]);
  }
  return results;
}

TEST(Reduce, MatchesANaiveLoopOnAnyAxes) {
  Dice dice(2);
  const std::array large{Shape{3, 2500, 5}, Shape{300, 7, 40}, Shape{2, 130, 150}};
  for (int trial = 0; trial < 100; ++trial) {
    const Tensor x = dice.tensor(trial < 21 ? large.at(trial / 7) : dice.shape());
    const unsigned mask = trial < 21 ? trial % 7 + 1 : dice.between(0, (1 << x.rank()) - 1);
    std::vector<int> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (((mask >> axis) & 1U) != 0) axes.push_back(axis);
    }
    std::vector<double> sums = fold(x, mask, 0, [](double a, double b) { return a + b; });
    expect_values(sum(x, axes), sums, 3e-5);
    EXPECT_EQ(sum(x, axes, {.keepdims = true}).rank(), x.rank());
    if (x.shape().elements() == 0) continue;
    expect_values(max(x, axes), fold(x, mask, -2, std::fmax));
    expect_values(min(x, axes), fold(x, mask, 2, std::fmin));
    for (double& total : sums) {
      total *= static_cast<double>(sums.size()) / static_cast<double>(x.shape().elements());
    }
    expect_values(mean(x, axes), sums);
  }
}

TEST(Reduce, KeepsItsPrecisionOverMillionsOfValues) {
  expect_values(mean(full({4'000'000}, 0.1)), {0.1}, 1e-6);
  expect_values(mean(full({2'000'000, 2}, 0.1), 0), {0.1, 0.1}, 1e-6);
}

TEST(Reduce, HandlesIntegersTiesAndNaN) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Tensor x({3.0, 7.0, 7.0, 1.0, nan, 0.0}, {2, 3});
  expect_values(argmax(x), {1, 1});
  expect_values(argmin(x, 0), {1, 1, 1});
  expect_values(max(x, 1), {7, nan});
  expect_values(sum(x > 2), {3});
  expect_values(sum(Tensor({16'777'216, 1}, {2})), {16'777'217}, 0);
  expect_values(variance(Tensor({1, 2, 3, 6}, {4})), {3.5});
  expect_values(mean(zeros({0})), {nan});
}

}  // namespace
}  // namespace candor::test
