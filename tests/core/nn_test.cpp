#include <algorithm>
#include <cmath>
#include <limits>

#include "support/support.h"

// The heavy kernels against naive loops in float64.

namespace candor::test {
namespace {

TEST(Matmul, MatchesANaiveLoop) {
  Dice dice(3);
  for (int trial = 0; trial < 40; ++trial) {
    const int most = trial < 30 ? 20 : 150;
    const std::int64_t count = dice.between(1, 2);
    const std::int64_t m = dice.between(0, most);
    const std::int64_t k = dice.between(0, most);
    const std::int64_t n = dice.between(1, most);
    const bool shared = dice.flip();
    const Tensor a = dice.tensor({count, m, k});
    const Tensor b = dice.tensor(shared ? Shape{k, n} : Shape{count, k, n});
    const std::vector<double> left = a.to_vector<double>();
    const std::vector<double> right = b.to_vector<double>();
    std::vector<double> expected(count * m * n);
    for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
      const std::int64_t first = shared ? 0 : i / (m * n) * k * n;
      for (std::int64_t j = 0; j < k; ++j) {
        expected[i] += left[i / n * k + j] * right[first + j * n + i % n];
      }
    }
    expect_values(matmul(a, b), expected, 1e-5);
  }
}

TEST(Matmul, TreatsVectorsAndLeadingAxesAsNumPyDoes) {
  EXPECT_EQ(matmul(ones({3}), ones({3})).shape(), Shape());
  EXPECT_EQ(matmul(ones({2, 3}), ones({3})).shape(), Shape{2});
  EXPECT_EQ(matmul(ones({3}), ones({5, 3, 4})).shape(), (Shape{5, 4}));
  expect_close(matmul(ones({2, 1, 4, 3}), ones({5, 3, 2})), full({2, 5, 4, 2}, 3));
}

/// One axis of a sliding window, by TensorFlow's rules.
struct Slide {
  std::int64_t length, size, stride, dilation;
  bool same;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  std::int64_t outputs() const {
    return ((same ? length : length - span() + 1) + stride - 1) / stride;
  }
  /// Where a tap lands; -1 in the padding.
  std::int64_t at(std::int64_t output, std::int64_t tap) const {
    const std::int64_t padding =
        std::max<std::int64_t>(0, (outputs() - 1) * stride + span() - length);
    const std::int64_t position = output * stride + tap * dilation - padding / 2;
    return position >= 0 && position < length ? position : -1;
  }
};

struct Geometry {
  std::int64_t images;
  Slide rows, columns;

  Geometry(Dice& dice, bool dilate, int larger_by = 0)
      : images(dice.between(1, 5)), rows{}, columns{} {
    const bool same = dice.flip();
    const int most = dice.flip() ? 2 : 9;
    const bool pointwise = dice.between(0, 3) == 0;
    for (Slide* slide : {&rows, &columns}) {
      *slide = {0, pointwise ? 1 : dice.between(1, 4), dice.between(1, 3),
                dilate ? dice.between(1, 3) : 1, same};
      slide->length = dice.between(1, most) + larger_by + (same ? 0 : slide->span() - 1);
    }
  }

  Shape input(std::int64_t channels) const {
    return {images, rows.length, columns.length, channels};
  }
  Shape output(std::int64_t channels) const {
    return {images, rows.outputs(), columns.outputs(), channels};
  }
  Size2D size() const { return {rows.size, columns.size}; }
  Size2D strides() const { return {rows.stride, columns.stride}; }
  Padding padding() const { return rows.same ? Padding::same : Padding::valid; }

  /// Calls `visit(input pixel, tap, output pixel)` for every tap that lands in the image.
  void for_each_tap(
      const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit) const {
    for (std::int64_t out = 0; out < output(1).elements(); ++out) {
      for (std::int64_t tap = 0; tap < rows.size * columns.size; ++tap) {
        const std::int64_t row =
            rows.at(out / columns.outputs() % rows.outputs(), tap / columns.size);
        const std::int64_t column = columns.at(out % columns.outputs(), tap % columns.size);
        const std::int64_t image = out / columns.outputs() / rows.outputs();
        if (row >= 0 && column >= 0) {
          visit((image * rows.length + row) * columns.length + column, tap, out);
        }
      }
    }
  }
};

TEST(Convolution, AllThreePassesMatchANaiveLoop) {
  Dice dice(4);
  for (int trial = 0; trial < 140; ++trial) {
    const bool is_large = trial >= 120;
    const Geometry g(dice, trial % 3 == 0 && !is_large, is_large ? 15 : 0);
    const std::int64_t in = is_large ? 6 : dice.between(1, trial % 4 == 0 ? 70 : 9);
    const std::int64_t out =
        is_large ? 16 * dice.between(1, 2) : dice.between(1, trial % 4 <= 1 ? 40 : 9);
    const Tensor x = dice.tensor(g.input(in));
    const Tensor w = dice.tensor({g.rows.size, g.columns.size, in, out});
    const Tensor dy = dice.tensor(g.output(out));
    SCOPED_TRACE(to_string(x.shape()) + " * " + to_string(w.shape()) + " = " +
                 to_string(dy.shape()));

    const std::array given{x.to_vector<double>(), w.to_vector<double>(), dy.to_vector<double>()};
    std::vector<double> dx(given[0].size());
    std::vector<double> dw(given[1].size());
    std::vector<double> y(given[2].size());
    g.for_each_tap([&](std::int64_t pixel, std::int64_t tap, std::int64_t result) {
      for (std::int64_t pair = 0; pair < in * out; ++pair) {
        const std::int64_t i = pixel * in + pair / out;
        const std::int64_t j = tap * in * out + pair;
        const std::int64_t k = result * out + pair % out;
        y[k] += given[0][i] * given[1][j];
        dx[i] += given[1][j] * given[2][k];
        dw[j] += given[0][i] * given[2][k];
      }
    });
    const Tensor result =
        conv2d(x, w, {g.strides(), g.padding(), {g.rows.dilation, g.columns.dilation}});
    const Tensors gradients = grad(sum(result * dy), {x, w});
    expect_values(result, y, 2e-5);
    expect_values(gradients[0], dx, 2e-5);
    expect_values(gradients[1], dw, 2e-5);
  }
}

TEST(Convolution, LetsNaNThroughAFusedRelu) {
  const Tensor x = full({1, 6, 6, 8}, std::numeric_limits<double>::quiet_NaN());
  EXPECT_TRUE(std::isnan(mean(relu(conv2d(x, ones({3, 3, 8, 8})) + ones({8}))).item()));
}

TEST(Pooling, MatchesANaiveLoop) {
  Dice dice(5);
  for (int trial = 0; trial < 40; ++trial) {
    const Geometry g(dice, false);
    const std::int64_t channels = dice.between(1, trial % 5 == 0 ? 300 : 20);
    const Tensor x = dice.tensor(g.input(channels));
    const std::vector<double> values = x.to_vector<double>();
    std::vector<double> largest(g.output(channels).elements(), -2);
    std::vector<double> means(largest.size());
    std::vector<double> counts(largest.size());
    g.for_each_tap([&](std::int64_t pixel, std::int64_t, std::int64_t result) {
      for (std::int64_t c = 0; c < channels; ++c) {
        const std::int64_t i = result * channels + c;
        largest[i] = std::max(largest[i], values[pixel * channels + c]);
        means[i] += (values[pixel * channels + c] - means[i]) / ++counts[i];
      }
    });
    expect_values(max_pool2d(x, g.size(), {g.strides(), g.padding()}), largest);
    expect_values(average_pool2d(x, g.size(), {g.strides(), g.padding()}), means);
  }
}

TEST(Pooling, GivesATiesGradientToTheFirstAndKeepsNaN) {
  const Tensor x = zeros({1, 2, 2, 1});
  expect_values(grad(sum(max_pool2d(x, 2)), x), {1, 0, 0, 0});
  const double nan = std::numeric_limits<double>::quiet_NaN();
  expect_values(max_pool2d(Tensor({1.0, nan, 2.0, 0.0}, {1, 2, 2, 1}), 2), {nan});
}

TEST(BatchNorm, MatchesANaiveLoopEvenWhenTheMeanDwarfsTheDeviation) {
  Dice dice(6);
  for (const Shape& shape :
       {Shape{1, 3}, Shape{37, 5}, Shape{9000, 3}, Shape{20, 30, 48}, Shape{130, 257}}) {
    const std::int64_t channels = shape[-1];
    const double rows = static_cast<double>(shape.without(-1).elements());
    const Tensor x = dice.tensor(shape) + 1000;
    const std::vector<double> values = x.to_vector<double>();
    std::vector<double> means(channels);
    std::vector<double> variances(channels);
    std::vector<double> expected;
    expected.reserve(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) means[i % channels] += values[i] / rows;
    for (std::size_t i = 0; i < values.size(); ++i) {
      variances[i % channels] += std::pow(values[i] - means[i % channels], 2) / rows;
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      expected.push_back(
          (values[i] - means[i % channels]) / std::sqrt(variances[i % channels] + 1e-3) * 2 + 1);
    }
    const Normalized result = batch_norm_training(x, full({channels}, 2), ones({channels}));
    expect_values(result.mean, means, 1e-7);
    expect_values(result.variance, variances);
    expect_values(result.output, expected, 2e-4);  // A float32 mean near 1000 is off by up to 3e-5.
  }
}

}  // namespace
}  // namespace candor::test
