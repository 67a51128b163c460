#include <cmath>
#include <numeric>

#include "support/support.h"

// Work is cut differently for each number of threads, also for more than there are cores.

namespace candor::test {
namespace {

/// The outputs, and then the weights after an update.
std::vector<std::vector<float>> step_on(int threads, const std::function<Model()>& make,
                                        const Tensor& x) {
  set_num_threads(threads);
  set_seed(1);
  const Model model = make();
  const Tensor y = model(x, training);
  const Tensor loss = mean(y * Dice(1).tensor(y.shape())) * 100;
  SGD({.learning_rate = 1}).apply(grad(loss, model.trainable_variables()));
  std::vector<std::vector<float>> results{y.to_vector()};
  for (const Tensor& weight : model.get_weights()) results.push_back(weight.to_vector());
  return results;
}

void expect_same_on_any_threads(const std::function<Model()>& make, const Tensor& x) {
  const auto expected = step_on(1, make, x);
  for (const int threads : {3, 16, 64}) {
    const auto actual = step_on(threads, make, x);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const auto distance = [&](float a, float b) { return std::abs(a - b) / (1 + std::abs(b)); };
      const auto larger = [](float a, float b) { return b <= a ? a : b; };
      EXPECT_LT(std::inner_product(actual[i].begin(), actual[i].end(), expected[i].begin(), 0.0F,
                                   larger, distance),
                1e-4)
          << threads << " threads, result " << i;
    }
  }
}

TEST(Threads, AnyNumberTrainsAConvolutionalNetworkAlike) {
  const auto conv = [](int filters, int size, int strides) {
    return Conv2D(filters, size,
                  {.strides = strides, .padding = Padding::same, .activation = "tanh"});
  };
  expect_same_on_any_threads(
      [&] {
        return Sequential{conv(72, 3, 1),     BatchNorm(),     conv(136, 3, 1),
                          DepthwiseConv2D(3), AveragePool2D(), conv(300, 3, 2),
                          BatchNorm(),        conv(520, 1, 1), GlobalAveragePool2D()};
      },
      Dice(2).tensor({6, 18, 18, 3}));
}

TEST(Threads, AnyNumberTrainsASequenceModelAlike) {
  expect_same_on_any_threads(
      [] {
        return Sequential{Embedding(3000, 64), TransformerBlock(2, 200, {.use_causal_mask = true}),
                          LSTM(40, {.return_sequences = true}), Dense(600)};
      },
      Dice(3).labels({5, 110}, 3000));
}

}  // namespace
}  // namespace candor::test
