#include <algorithm>
#include <cmath>

#include "backend/cuda/work/divisor.h"
#include "cuda/on_the_cpu.h"

// The GPU's kernels beside the CPU's, on shapes that take several tiles, teams and chunks.

namespace candor::test {
namespace {

/// Of `compute`'s result and its gradients, each to within a share of its largest value.
void expect_same_on_both(const std::function<Tensor()>& compute, const Tensors& inputs) {
  const auto results = [&] {
    const Tensor y = compute();
    Tensors all = y;
    if (inputs.count() > 0) {
      for (const Tensor& gradient : grad(sum(y * Dice(9).tensor(y.shape())), inputs)) {
        all.push_back(gradient);
      }
    }
    end_step();
    return all;
  };
  const Tensors expected = on_the_cpu(results);
  const Tensors actual = results();
  for (std::size_t i = 0; i < expected.count(); ++i) {
    const std::vector<float> ours = actual[i].to_vector();
    const std::vector<float> theirs = expected[i].to_vector();
    ASSERT_EQ(ours.size(), theirs.size());
    float largest = 1;
    for (const float value : theirs) largest = std::max(largest, std::abs(value));
    const auto [wrong, right] = std::ranges::mismatch(
        ours, theirs, [&](float a, float b) { return std::abs(a - b) <= 2e-5F * largest; });
    ASSERT_TRUE(wrong == ours.end()) << "result " << i << " has " << *wrong << " for " << *right
                                     << " at " << wrong - ours.begin();
  }
}

TEST(Gpu, DividesByMultiplying) {
  std::mt19937_64 engine(Dice(1).between(0, 9));
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto draw = [&] { return static_cast<std::int64_t>(engine() >> (1 + engine() % 63)); };
    const std::int64_t by = std::max<std::int64_t>(draw(), 1);
    const std::int64_t n = trial % 2 == 0 ? draw() : INT64_MAX / by * by - trial % 4 / 2;
    ASSERT_EQ(n / detail::cuda::Divisor64(by), n / by) << n << " / " << by;
    const auto small = static_cast<std::int32_t>(n & INT32_MAX);
    ASSERT_EQ(small % detail::cuda::Divisor32(by % INT32_MAX + 1), small % (by % INT32_MAX + 1));
  }
}

TEST(Gpu, AttendsInSeveralTilesAndChunks) {
  Dice dice(2);
  struct Case {
    std::int64_t batch, queries, keys, heads, key_heads, depth;
    bool causal;
  };
  // The last has more scores than the simulator's GPU holds at once.
  for (const Case& c : {Case{2, 70, 70, 2, 2, 16, true},
                        {3, 5, 131, 4, 2, 7, false},
                        {1, 150, 333, 2, 1, 4, true},
                        {2, 300, 900, 4, 2, 1, true}}) {
    SCOPED_TRACE(c.queries);
    const Tensor query = dice.tensor({c.batch, c.queries, c.heads, c.depth});
    const Tensor key = dice.tensor({c.batch, c.keys, c.key_heads, c.depth});
    const Tensor value = dice.tensor(key.shape().with(3, c.depth + 4));
    DotProductOptions options{.causal = c.causal,
                              .first_query = c.causal ? (c.keys - c.queries) / 3 : 0};
    if (c.keys % 2 == 1) {
      options.mask = dice.labels({c.batch, 1, 1, c.keys}, 3) > 0;
      options.bias = dice.tensor({1, c.heads, c.queries, c.keys});
      options.dropout = 0.3;
    }
    expect_same_on_both(
        [&] {
          set_seed(1);
          return attention(query, key, value, options);
        },
        {query, key, value});
  }
}

TEST(Gpu, WorksOnLongRows) {
  Dice dice(3);
  for (const Shape& shape : {Shape{3, 2500}, {700, 37}}) {
    const Tensor x = dice.tensor(shape) * 20 + 5;
    const Tensor gamma = dice.tensor({shape[1]});
    const Tensor beta = dice.tensor({shape[1]});
    const Tensor labels = dice.labels({shape[0]}, static_cast<int>(shape[1]));
    const SparseCategoricalCrossentropy loss({.from_logits = true});
    expect_same_on_both([&] { return layer_norm(x, gamma, beta); }, {x, gamma, beta});
    expect_same_on_both([&] { return rms_norm(x, gamma); }, {x, gamma});
    expect_same_on_both([&] { return softmax(x) + log_softmax(x); }, x);
    expect_same_on_both([&] { return loss.per_example(labels, x); }, x);
    for (const int axis : {0, 1}) {
      expect_same_on_both([&] { return cumsum(x, axis, {.exclusive = axis == 0}); }, x);
      expect_same_on_both([&] { return argsort(round(x), axis, {.descending = axis == 0}); }, {});
    }
  }
}

TEST(Gpu, AddsUpTheGradientsOfRowsThatArePickedOften) {
  Dice dice(4);
  const Tensor table = dice.tensor({2, 300, 5});
  const Tensor picks = minimum(dice.labels({1500}, 600), 299);
  expect_same_on_both([&] { return gather(table, picks, 1); }, table);
}

}  // namespace
}  // namespace candor::test
