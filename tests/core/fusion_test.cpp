#include <algorithm>

#include "plan/plan_cache.h"
#include "runtime/evaluate.h"
#include "runtime/tensor_data.h"
#include "support/support.h"

// Each fused kernel against the unfused graph.

namespace candor::test {
namespace {

using detail::Instruction;
using detail::Op;

Tensors computed(bool optimize, const std::function<Tensors()>& make) {
  const bool before = detail::optimizing();
  detail::set_optimizing(optimize);
  set_seed(1);
  Tensors values = detail::materialize(make());
  detail::set_optimizing(before);
  return values;
}

void expect_same_fused_or_not(const std::function<Tensors()>& make) {
  const Tensors plain = computed(false, make);
  const Tensors fused = computed(true, make);
  for (std::size_t i = 0; i < plain.count(); ++i) expect_close(fused[i], plain[i], 2e-5);
}

std::int64_t count_in_last_plan(const std::function<bool(const Instruction&)>& matches) {
  return std::ranges::count_if(detail::plans_of_this_thread().latest().program().instructions,
                               matches);
}

std::int64_t count_in_last_plan(Op op) {
  return count_in_last_plan([=](const Instruction& instruction) { return instruction.op == op; });
}

Tensors with_gradients(const Tensor& loss, const Tensors& inputs) {
  Tensors all = grad(loss, inputs);
  all.push_back(loss);
  return all;
}

TEST(Fusion, BatchNormAddAndReluInBothDirections) {
  Dice dice(1);
  for (int trial = 0; trial < 12; ++trial) {
    const Shape shape{dice.between(2, trial < 9 ? 4 : 40), dice.between(2, 9), dice.between(1, 9),
                      dice.between(1, 70)};
    const Tensors in{dice.tensor(shape), dice.tensor({shape[3]}), dice.tensor({shape[3]})};
    const Tensor weights = dice.tensor(shape);
    expect_same_fused_or_not([&] {
      const auto norm = [&](const Tensor& x) {
        return batch_norm_training(x, in[1], in[2]).output;
      };
      const Tensor first = relu(norm(in[0]));
      const Tensor second = relu(norm(relu(norm(first))) + first);
      return with_gradients(mean(relu(norm(in[0]) + norm(second)) * weights) * 10, in);
    });
    const auto count = [](Op op, bool addend) {
      return count_in_last_plan([=](const Instruction& i) {
        return i.op == op && (i.fused.relu || i.fused.mask) && i.fused.addend == addend;
      });
    };
    EXPECT_EQ(count(Op::batch_norm, false), 2);
    EXPECT_EQ(count(Op::batch_norm, true), 2);
    EXPECT_EQ(count(Op::batch_norm_sums, false), 3);
    EXPECT_EQ(count(Op::batch_norm_sums, true), 1);
  }
}

TEST(Fusion, BiasAndReluJoinTheirProduct) {
  Dice dice(2);
  for (int trial = 0; trial < 16; ++trial) {
    const std::int64_t channels = dice.between(1, 40);
    const std::int64_t filters = dice.between(1, 40);
    const std::int64_t size = dice.flip() ? 1 : 3;
    const Tensors in{dice.tensor({3, dice.between(1, 6), dice.between(1, 6), channels}),
                     dice.tensor({size, size, channels, filters}), dice.tensor({filters}),
                     dice.tensor({filters, filters})};
    expect_same_fused_or_not([&] {
      const Tensor features =
          mean(relu(conv2d(in[0], in[1], {.padding = Padding::same}) + in[2]), {1, 2});
      return with_gradients(mean(relu(matmul(features, in[3]) + in[2])), in);
    });
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) { return i.fused.bias && i.fused.relu; }),
              2);
  }
}

TEST(Fusion, AResidualBlockWithGivenStatisticsIsTwoKernels) {
  Dice dice(7);
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t groups = trial % 4 == 3 ? 2 : 1;
    const std::int64_t channels = groups * dice.between(1, 40);
    const std::int64_t size = trial % 4 == 2 ? 1 : 3;
    const Tensor x = dice.tensor({3, dice.between(1, 14), dice.between(1, 14), channels});
    const Tensors in = detail::materialize(
        Tensors{dice.tensor({size, size, channels / groups, channels}) / channels,
                dice.tensor({channels}), dice.tensor({channels}), dice.tensor({channels}) + 2});
    expect_same_fused_or_not([&] {
      const auto layer = [&](const Tensor& images, bool biased) {
        const Tensor y = conv2d(images, in[0], {.padding = Padding::same, .groups = groups});
        return batch_norm(biased ? y + in[1] : y, in[2], in[3], in[1], in[2]);
      };
      return relu(layer(relu(layer(x, true)), false) + x);
    });
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) { return i.op != Op::concat; }), 2);
  }
}

TEST(Fusion, AnInputsGradientTakesInTheShortcutAndTheMask) {
  Dice dice(8);
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t channels = dice.between(1, 40);
    const std::int64_t size = trial % 3 == 2 ? 1 : 3;
    const Shape shape{3, dice.between(1, 14), dice.between(1, 14), channels};
    const Tensors in{dice.tensor(shape), dice.tensor({size, size, channels, channels})};
    const Tensor weights = dice.tensor(shape);
    expect_same_fused_or_not([&] {
      const Tensor x = relu(in[0]);
      return with_gradients(sum((conv2d(x, in[1], {.padding = Padding::same}) + x) * weights), in);
    });
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) {
                return i.op == Op::conv_input_grad && i.fused.addend && i.fused.mask;
              }),
              1);
  }
}

TEST(Fusion, ADoubledImageBeforeAConvolutionNeverExists) {
  Dice dice(9);
  for (int trial = 0; trial < 16; ++trial) {
    const Shape shape{dice.between(1, 4), dice.between(1, 13), dice.between(1, 13),
                      dice.between(1, 35)};
    const std::int64_t filters = dice.between(1, trial % 2 == 0 ? 3 : 35);
    const Tensors in{dice.tensor(shape), dice.tensor({3, 3, shape[3], filters}),
                     dice.tensor({filters})};
    const Tensor weights = dice.tensor({shape[0], 2 * shape[1], 2 * shape[2], filters});
    expect_same_fused_or_not([&] {
      const Tensor y =
          conv2d(upsample2d(relu(in[0]), 2), in[1] / 4, {.padding = Padding::same}) + in[2];
      Tensors results = grad(sum(y * weights) / 8, in);
      results.push_back(trial % 3 == 0 ? y : relu(y));
      return results;
    });
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) { return i.fused.upsampled; }), 3);
    EXPECT_EQ(count_in_last_plan(Op::unpool) + count_in_last_plan(Op::pool), 0);
  }
}

TEST(Fusion, Relu6JoinsWhatAReluJoins) {
  Dice dice(11);
  const Activation relu6("relu6");
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t channels = dice.between(2, 70);
    const Tensors in{
        dice.tensor({dice.between(2, 5), dice.between(3, 12), dice.between(3, 12), channels}),
        dice.tensor({channels}) + 5, dice.tensor({dice.between(1, 3), 3, 1, channels}),
        dice.tensor({1, 1, channels, channels})};
    const ConvolutionOptions depthwise{dice.between(1, 2), Padding::same, 1, channels};
    const auto results = [&](const std::function<Tensor(const Tensor&)>& capped) {
      const Tensor first = capped(batch_norm_training(in[0], in[1], in[1] / 2).output);
      const Tensor second = capped(conv2d(first + 1, in[2], depthwise) + in[1]);
      const Tensor y = conv2d(second, in[3]);
      return with_gradients(mean(y * Dice(1).tensor(y.shape())), in);
    };
    const Tensors plain =
        computed(false, [&] { return results([](const Tensor& x) { return clip(x, 0, 6); }); });
    const Tensors fused =
        computed(true, [&] { return results([&](const Tensor& x) { return relu6(x); }); });
    for (std::size_t i = 0; i < plain.count(); ++i) expect_close(fused[i], plain[i], 2e-5);
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) { return i.fused.cap == 6; }), 4);
  }
}

TEST(Fusion, AFewRowsOfATableReachItsDenseUpdateAlone) {
  Dice dice(12);
  for (int trial = 0; trial < 8; ++trial) {
    const Tensor first = dice.tensor({dice.between(300, 3000), dice.between(1, 45)});
    const Tensor picks = minimum(dice.labels({3, 20}, 400), 299) * (first.shape()[0] / 300);
    const auto trained = [&](bool optimize) {
      const bool before = detail::optimizing();
      detail::set_optimizing(optimize);
      const Variable table(first);
      const AdamW optimizer({.learning_rate = 0.1, .weight_decay = 0.1});
      for (int step = 0; step < 3; ++step) {
        const Tensor loss = sum(square(gather(table, take(picks, step, 0))));
        optimizer.apply(grad(loss, {table}));
      }
      detail::set_optimizing(before);
      return table.value();
    };
    const Tensor fused = trained(true);
    EXPECT_EQ(
        count_in_last_plan([](const Instruction& i) { return i.fused.rows_argument.has_value(); }),
        current_device() == "cpu:0" ? 1 : 0);
    expect_close(fused, trained(false));
  }
}

TEST(Fusion, AGradientOfAFewRowsIsStillRefusedIfItIsNotFinite) {
  const Variable table(zeros({1000, 4}));
  const SGD optimizer;
  const auto descend = [&](float offset) {
    const Tensor loss = sum(sqrt(gather(table, Tensor({7, 900}, {2})) + offset));
    optimizer.apply(grad(loss, {table}));
  };
  EXPECT_EQ(errors_of([&] { descend(0); }).size(), 1);
  for (int step = 0; step < 3; ++step) descend(1);
  const Tensor before = table.value() + 0;
  end_step();
  table.assign(zeros({1000, 4}));
  EXPECT_EQ(errors_of([&] { descend(0); }).size(), 1);
  EXPECT_EQ(max(abs(table)).item(), 0);
  EXPECT_EQ(sum(before != 0).item(), 8);
}

TEST(Fusion, NarrowLayersOnManyRowsGoThroughInBlocks) {
  Dice dice(13);
  for (int trial = 0; trial < 6; ++trial) {
    set_num_threads(dice.between(1, 5));
    const std::int64_t rows = trial == 0 ? 1024 : dice.between(1025, 1500);
    const std::int64_t width = dice.between(1, 40);
    const Tensors weights{dice.tensor({3, width}), dice.tensor({width}), dice.tensor({width, 2})};
    const Tensor x = dice.tensor({rows, 3});
    expect_same_fused_or_not([&] {
      const Tensor hidden = tanh(matmul(x, weights[0]) + weights[1]);
      const Tensor u = matmul(hidden, weights[2]);
      const Tensor slope = grad(sum(slice(u, {{}, {0, 1}})), Tensors(x));
      const Tensor residual = slice(slope, {{}, {1, 3}}) * u + max(hidden, 1, {.keepdims = true});
      Tensors results = with_gradients(mean(square(residual)), weights);
      // These need all rows at once, or other rows than their own.
      results.push_back(u - mean(u, 0));
      results.push_back(slice(hidden, {{.step = -1}}));
      return results;
    });
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) { return i.row_blocks != nullptr; }),
              current_device() == "cpu:0" ? 1 : 0);
  }
}

TEST(Fusion, ReductionsOfLargeTensorsTakeTheWorkAroundThem) {
  Dice dice(14);
  const int threads_before = num_threads();
  for (int trial = 0; trial < 6; ++trial) {
    set_num_threads(dice.between(1, 5));
    const std::int64_t width = dice.between(1, trial % 2 == 0 ? 9 : 300);
    const std::int64_t length = dice.between(2, 40);
    const Shape shape{300'000 / width / length + dice.between(1, 50), length, width};
    const Tensors in = detail::materialize(Tensors{random_normal(shape), random_normal({width})});
    expect_same_fused_or_not([&] {
      const Tensor centred = in[0] - mean(in[0], 1, {.keepdims = true});
      const Tensor scaled =
          centred * rsqrt(mean(square(centred), 1, {.keepdims = true}) + 1) * in[1];
      Tensors results = with_gradients(mean(abs(scaled + 3)), in);
      results.push_back(max(scaled * in[0], -1));
      results.push_back(in[0] - mean(exp(in[0]), 0));  // It needs all rows first.
      return results;
    });
    EXPECT_EQ(count_in_last_plan([](const Instruction& i) { return i.row_blocks != nullptr; }) > 0,
              current_device() == "cpu:0");
  }
  set_num_threads(threads_before);
}

TEST(Fusion, AMeanOverManyBlocksDoesNotDrift) {
  const Tensor x = detail::materialize(Tensors(full({30'000'000}, 0.3F)));
  EXPECT_NEAR(mean(square(x)).item(), 0.09, 0.09 * 2e-6);
}

TEST(Fusion, ALossComesWithItsGradientUnlessThatNeedsIt) {
  Dice dice(15);
  for (int trial = 0; trial < 8; ++trial) {
    const Shape shape{dice.between(1, 40), dice.between(2, 200)};
    const Tensor logits = dice.tensor(shape);
    const Tensor scores = dice.tensor(shape);
    const bool is_focal = trial % 4 == 3;
    expect_same_fused_or_not([&] {
      const Tensor losses =
          softmax_cross_entropy(logits * 2, trial % 2 == 0 ? argmax(scores, 1) : softmax(scores));
      return with_gradients(mean(is_focal ? square(losses) : losses), logits);
    });
    EXPECT_EQ(count_in_last_plan(Op::cross_entropy),
              is_focal || current_device() != "cpu:0" ? 1 : 0);
  }
}

TEST(Fusion, AProductOfNoTermsStillGetsItsBias) {
  const Tensor bias({1.0, -2.0, 3.0}, {3});
  expect_values(relu(matmul(zeros({2, 0}), zeros({0, 3})) + bias), {1, 0, 3, 1, 0, 3});
}

TEST(Fusion, KeepsADoubledImageThatSomethingElseWants) {
  Dice dice(10);
  const Tensors in{dice.tensor({2, 3, 4, 5}), dice.tensor({3, 3, 5, 5})};
  expect_same_fused_or_not([&] {
    const Tensor doubled = upsample2d(in[0], 2);
    const Tensor y = conv2d(doubled, in[1], {.padding = Padding::same}) + doubled;
    const Tensor others =
        mean(conv2d(doubled, in[1])) +
        mean(conv2d(upsample2d(in[0], {2, 3}), in[1], {.padding = Padding::same}));
    return with_gradients(mean(square(y)) + others, {in[0], in[1], doubled});
  });
}

TEST(Fusion, LeavesAloneAResultThatIsAlsoWantedOnItsOwn) {
  Dice dice(3);
  const Tensor x = dice.tensor({6, 5});
  const Tensor w = dice.tensor({5, 5});
  const Tensor b = dice.tensor({5});
  expect_same_fused_or_not([&] {
    const Tensor product = matmul(x, w);
    const Tensor normalized = batch_norm_training(x, b, b).output;
    return Tensors{product, relu(product + b), relu(normalized) + normalized,
                   relu(relu(matmul(x, w)) + b)};
  });
}

TEST(Fusion, SoftmaxAndCrossEntropy) {
  Dice dice(4);
  for (const Shape& shape :
       {Shape{1, 2}, Shape{64, 10}, Shape{3, 5, 33}, Shape{9, 2500}, Shape{9000, 3}}) {
    const Tensor logits = dice.tensor(shape) * 8;
    const Tensor labels = dice.labels(shape.without(-1), static_cast<int>(shape[-1]));
    const Tensor soft = softmax(dice.tensor(shape));
    detail::materialize(Tensors{logits, soft});
    expect_same_fused_or_not([&] {
      const Tensor p = softmax(logits);
      const Tensor loss = Loss("sparse_categorical_crossentropy")(labels, p) +
                          Loss("categorical_crossentropy")(soft, p);
      return with_gradients(loss * shape[0], logits);
    });
    EXPECT_EQ(count_in_last_plan(Op::cross_entropy), current_device() == "cpu:0" ? 0 : 2);
    EXPECT_EQ(count_in_last_plan(Op::cross_entropy_grad), 2);
    EXPECT_EQ(count_in_last_plan(Op::softmax), 0);
  }
}

Tensor random_op(Dice& dice, const std::vector<Tensor>& pool) {
  const auto pick = [&] { return pool[dice.between(0, static_cast<int>(pool.size()) - 1)]; };
  const Tensor& a = pool.back();
  const Tensor b = pick();
  const Tensor c = pick();
  switch (dice.between(0, 8)) {
    case 0: return (a + b) / 2;
    case 1: return b * tanh(a);
    case 2: return relu(b - a);
    case 3: return where(a > b, c, a);
    case 4: return sigmoid(b) + (a < c);
    case 5: return cast(b > 0, DType::int32) * 2 - a;
    case 6: return maximum(b, mean(a));
    case 7: return reshape(reshape(a, {-1}) * 0.5, a.shape());
    default: return gelu(b);
  }
}

TEST(Fusion, RandomElementwiseGraphs) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    expect_same_fused_or_not([seed] {
      Dice dice(seed);
      const std::int64_t rows = seed % 8 == 0 ? 1500 : dice.between(1, 40);
      const Tensors in{dice.tensor({}), dice.tensor({1, 41}), dice.tensor({rows, 1}),
                       dice.tensor({rows, 41})};
      std::vector<Tensor> pool(in.begin(), in.end());
      for (int i = dice.between(2, 30); i > 0; --i) pool.push_back(random_op(dice, pool));
      Tensors results = with_gradients(mean(pool.back()), in);
      results.push_back(pool[pool.size() / 2]);
      return results;
    });
  }
}

TEST(Fusion, AChainIsOneKernel) {
  const Tensor x = Dice(5).tensor({100});
  computed(true, [&] { return gelu(x * 2 + 1); });
  EXPECT_EQ(count_in_last_plan([](const Instruction&) { return true; }), 1);
}

TEST(Fusion, EachOptimizersUpdateIsOneKernel) {
  const std::vector<std::function<Optimizer()>> makers{
      [] { return SGD(); },
      [] { return SGD({.momentum = 0.9, .nesterov = true, .weight_decay = 0.1}); },
      [] { return Adam({.amsgrad = true}); }, [] { return AdamW(); },
      [] { return Adadelta({.learning_rate = 1}); }};
  for (const auto& make : makers) {
    expect_same_fused_or_not([&] {
      Dice dice(6);
      const Optimizer optimizer = make();
      const Variable scalar(dice.tensor({}));
      const Variable large(dice.tensor({70'003}));
      for (int step = 0; step < 3; ++step) {
        optimizer.apply(Gradients({{scalar, dice.tensor({})}, {large, dice.tensor({70'003})}}));
      }
      return Tensors{scalar, large};
    });
    EXPECT_EQ(count_in_last_plan(Op::update), 2);
    EXPECT_EQ(count_in_last_plan(Op::map), 0);
  }
}

}  // namespace
}  // namespace candor::test
