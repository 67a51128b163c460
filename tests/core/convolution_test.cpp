#include <cmath>

#include "backend/cpu/simd/loops.h"
#include "plan/plan_cache.h"
#include "runtime/evaluate.h"
#include "runtime/tensor_data.h"
#include "support/support.h"

// Convolutions large enough to be cut into blocks and shared among threads. A naive loop over all
// of one would take too long, so it checks a sample of each result.

namespace candor::test {
namespace {

/// With "same" or "valid" padding, and one stride for both axes.
struct LargeConvolution {
  Shape images;
  std::int64_t size;
  std::int64_t stride;
  std::int64_t filters;
  bool same;

  std::int64_t outputs(int axis) const { return (images[axis] - (same ? 1 : size)) / stride + 1; }
  Shape result() const { return {images[0], outputs(1), outputs(2), filters}; }

  /// The pixel that a tap meets for one of the result's, or -1.
  std::int64_t pixel_met(std::int64_t out, std::int64_t tap) const {
    const auto along = [&](int axis, std::int64_t position, std::int64_t offset) {
      const std::int64_t overhang = (outputs(axis) - 1) * stride + size - images[axis];
      const std::int64_t at = position * stride + offset - std::max<std::int64_t>(overhang, 0) / 2;
      return at < images[axis] ? at : -1;
    };
    const std::int64_t row = along(1, out / outputs(2) % outputs(1), tap / size);
    const std::int64_t column = along(2, out % outputs(2), tap % size);
    const std::int64_t image = out / outputs(2) / outputs(1);
    return row < 0 || column < 0 ? -1 : (image * images[1] + row) * images[2] + column;
  }
};

/// The terms of one element of a result. Its error is measured against their size, as float32's is.
struct Terms {
  double sum = 0;
  double squares = 0;

  void add(double term) {
    sum += term;
    squares += term * term;
  }
};

class NaivePasses {
 public:
  NaivePasses(const LargeConvolution& c, const Tensors& given)
      : channels_(c.images[3]),
        filters_(c.filters),
        taps_(c.size * c.size),
        x_(given[0].to_vector()),
        w_(given[1].to_vector()),
        dy_(given[2].to_vector()) {
    const std::int64_t links = c.result().without(3).elements() * taps_;
    for (std::int64_t i = 0; i < links; ++i) met_.push_back(c.pixel_met(i / taps_, i % taps_));
  }

  Terms forward(std::int64_t i) const {
    Terms terms;
    for (std::int64_t row = 0; row < taps_ * channels_; ++row) {
      const std::int64_t pixel = met_[i / filters_ * taps_ + row / channels_];
      if (pixel >= 0) {
        terms.add(x_[pixel * channels_ + row % channels_] * w_[row * filters_ + i % filters_]);
      }
    }
    return terms;
  }

  Terms input_gradient(std::int64_t i) const {
    Terms terms;
    for (std::int64_t link = 0; link < std::ssize(met_); ++link) {
      for (std::int64_t f = 0; f < filters_ && met_[link] == i / channels_; ++f) {
        terms.add(dy_[link / taps_ * filters_ + f] *
                  w_[(link % taps_ * channels_ + i % channels_) * filters_ + f]);
      }
    }
    return terms;
  }

  Terms kernel_gradient(std::int64_t i) const {
    Terms terms;
    for (std::int64_t link = i / filters_ / channels_; link < std::ssize(met_); link += taps_) {
      if (met_[link] < 0) continue;
      terms.add(x_[met_[link] * channels_ + i / filters_ % channels_] *
                dy_[link / taps_ * filters_ + i % filters_]);
    }
    return terms;
  }

 private:
  std::int64_t channels_, filters_, taps_;
  std::vector<float> x_, w_, dy_;
  std::vector<std::int64_t> met_;
};

/// Returns how many of the three passes ran on `algorithm`, or on a GPU on any of its products.
int expect_naive_results(const LargeConvolution& c, int threads, const std::string& algorithm,
                         Dice& dice) {
  const auto draw = [](const Shape& shape) {
    const Tensor values = random_normal(shape);
    // So few bits that bfloat16 holds them.
    return product_precision() == ProductPrecision::bfloat16 ? round(values * 16) / 16 : values;
  };
  const Tensors in = detail::materialize(
      Tensors{draw(c.images), draw({c.size, c.size, c.images[3], c.filters}), draw(c.result())});
  SCOPED_TRACE(to_string(c.images) + " * " + to_string(in[1].shape()) + " = " +
               to_string(c.result()));
  const int threads_before = num_threads();
  set_num_threads(threads);
  const Tensor y = conv2d(in[0], in[1], {c.stride, c.same ? Padding::same : Padding::valid});
  const Tensors gradients = grad(sum(y * in[2]), {in[0], in[1]});
  const Tensors results = detail::materialize(Tensors{y, gradients[0], gradients[1]});
  const auto is_expected = [&](const detail::Kernel& kernel) {
    return current_device() == "cpu:0" ? kernel.name == algorithm : !kernel.name.empty();
  };
  const auto chosen =
      std::ranges::count_if(detail::plans_of_this_thread().latest().kernels(), is_expected);
  set_num_threads(threads_before);

  const NaivePasses naive(c, in);
  const std::array passes{&NaivePasses::forward, &NaivePasses::input_gradient,
                          &NaivePasses::kernel_gradient};
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    const std::vector<float> values = results[pass].to_vector();
    const int last = static_cast<int>(values.size()) - 1;
    for (int sample = 0; sample < 40; ++sample) {
      const int i = sample < 2 ? sample * last : dice.between(0, last);
      const Terms terms = (naive.*passes[pass])(i);
      EXPECT_NEAR(values[i], terms.sum, 2e-5 * (1 + std::sqrt(terms.squares)))
          << "pass " << pass << " at " << i;
    }
  }
  return static_cast<int>(chosen);
}

TEST(Convolution, WinogradMatchesANaiveLoop) {
  Dice dice(1);
  int chosen = 0;
  for (int trial = 0; trial < 16; ++trial) {
    const int most = trial % 4 == 0 ? 300 : 45;
    const int side = trial % 4 == 0 ? 11 : 23;
    const LargeConvolution c{{dice.between(3, 5) * (trial % 4 == 0 ? 4 : 1), dice.between(8, side),
                              dice.between(8, side), dice.between(most / 6, most)},
                             trial % 5 == 1 ? 2 : 3,
                             1,
                             dice.between(most / 6, most),
                             trial % 3 != 0};
    chosen += expect_naive_results(c, dice.between(1, 5), "winograd", dice);
  }
  EXPECT_GE(chosen, 36);
}

TEST(Convolution, WideLayersOnSmallMapsMatchANaiveLoop) {
  Dice dice(2);
  for (int trial = 0; trial < 16; ++trial) {
    const bool is_point = trial % 2 == 0;
    const int most = is_point ? 700 : 270;
    const LargeConvolution c{{dice.between(1, 40), dice.between(1, is_point ? 4 : 2),
                              dice.between(1, 2), dice.between(60, most)},
                             is_point ? 1 : 3,
                             dice.between(1, 2),
                             trial % 4 == 0 ? 512 : dice.between(60, most),
                             true};
    EXPECT_EQ(expect_naive_results(c, dice.between(1, 5), "direct", dice), 3);
  }
}

TEST(Convolution, StridedLayersOnLargeImagesMatchANaiveLoop) {
  Dice dice(3);
  for (int trial = 0; trial < 8; ++trial) {
    const LargeConvolution c{
        {dice.between(1, 3), dice.between(20, 50), dice.between(20, 50), dice.between(1, 40)},
        dice.between(1, 5),
        dice.between(2, 3),
        dice.between(1, 70),
        dice.flip()};
    EXPECT_EQ(expect_naive_results(c, dice.between(1, 5), "direct", dice), 3);
  }
}

TEST(Convolution, Bfloat16RoundsTheFactorsOrSaysThatItCannot) {
  const auto warnings = warnings_of([] { set_product_precision(ProductPrecision::bfloat16); });
  const bool is_available = detail::cpu::pair_loops() != nullptr;
  EXPECT_EQ(warnings.empty(), is_available || !gpu_devices().empty());
  Dice dice(4);
  for (int trial = 0; trial < 24; ++trial) {
    const int most = trial % 4 == 0 ? 200 : 30;
    const LargeConvolution c{{dice.between(1, 9), dice.between(3, trial % 3 == 1 ? 60 : 9),
                              dice.between(3, 9), 2 * dice.between(8, most)},
                             dice.between(1, 3),
                             2,
                             2 * dice.between(8, most),
                             dice.flip()};
    EXPECT_EQ(expect_naive_results(c, dice.between(1, 3),
                                   is_available ? "direct, bfloat16" : "direct", dice),
              3);
  }
  const auto product = [] { return matmul(full({8, 32}, 1 + 0x1p-10), ones({32, 16})); };
  expect_close(product(), full({8, 16}, is_available ? 32 : 32 + 0x1p-5), 0);
  set_product_precision(ProductPrecision::float32);
  expect_close(product(), full({8, 16}, 32 + 0x1p-5), 0);
}

TEST(Convolution, InferenceKeepsWeightsInBfloat16) {
  const bool has_pairs = detail::cpu::pair_loops() != nullptr && current_device() == "cpu:0";
  Dice dice(5);
  const auto coarse = [](const Shape& shape) { return round(random_normal(shape) * 16) / 16; };
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t depth = 2L * dice.between(8, 400);
    const std::int64_t columns = dice.between(16, 700);
    const bool is_tied = trial % 3 == 0;
    const Tensors in =
        detail::materialize(Tensors{coarse({trial % 2 == 0 ? 1 : dice.between(2, 70), depth}),
                                    coarse(is_tied ? Shape{columns, depth} : Shape{depth, columns}),
                                    coarse({1, 5, 5, 34}), coarse({3, 3, 34, columns})});
    const auto compute = [&] {
      return detail::materialize(Tensors{matmul(in[0], is_tied ? transpose(in[1]) : in[1]),
                                         conv2d(in[2], in[3], {2, Padding::same})});
    };
    compute();
    const Tensors exact = compute();  // Which has kept the same weights in float32.
    if (has_pairs) set_product_precision(ProductPrecision::bfloat16);
    for (int use = 0; use < 3; ++use) {
      const Tensors rounded = compute();
      for (const detail::Kernel& kernel : detail::plans_of_this_thread().latest().kernels()) {
        if (has_pairs && detail::optimizing()) {
          EXPECT_EQ(kernel.name, "direct, bfloat16");
          EXPECT_TRUE(kernel.packing.has_value());
        }
      }
      for (std::size_t i = 0; i < exact.count(); ++i) expect_close(rounded[i], exact[i], 0);
    }
    set_product_precision(ProductPrecision::float32);
  }
}

}  // namespace
}  // namespace candor::test
