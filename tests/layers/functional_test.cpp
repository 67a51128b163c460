#include <cmath>

#include "support/support.h"

namespace candor::test {
namespace {

TEST(Functional, ReplaysOpsForAnyBatchSize) {
  const Tensor constant = random_normal({3});
  const auto compute = [&](const Tensor& x) {
    const Tensor swapped =
        transpose(transpose(reshape(x, {-1, 2, 3}), {1, 0, 2}) * constant, {1, 0, 2});
    const Tensor centred = swapped - mean(swapped, 0) + ones(swapped.shape());
    return concat({reshape(centred, {x.shape()[0], -1}), pad(slice(x, {{}, {1, 3}}), {{}, {1, 0}})},
                  1);
  };
  const Tensor input = Input({6});
  const Model model(input, compute(input));
  Dice dice(1);
  for (const std::int64_t rows : {1, 2, 7}) {
    const Tensor x = dice.tensor({rows, 6});
    expect_close(model(x), compute(x));
  }
}

TEST(Functional, DrawsAnewAndTrainsAVariableUsedInAnOp) {
  const Variable log_scale(Tensor(0.0), {.name = "log_scale"});
  const Tensor input = Input({4});
  const Model model(input, {input * exp(log_scale), random_uniform(input.shape())});
  const Tensor x = ones({2, 4});
  EXPECT_NE(model(x)[1].to_vector(), model(x)[1].to_vector());
  ASSERT_EQ(model.trainable_variables().size(), 1);
  SGD({.learning_rate = 0.1}).apply(grad(sum(model(x)[0]), model.trainable_variables()));
  expect_close(model(x)[0], full({2, 4}, std::exp(-0.8)));
}

TEST(Functional, SharesNestsAndBranches) {
  const Dense shared(1, {.use_bias = false, .kernel_initializer = Constant(3)});
  const Tensor a = Input({1});
  const Tensor b = Input({1});
  const Tensor left = shared(a);
  const Model inner({a, b}, {Add()({left, shared(b)}), left});
  EXPECT_EQ(inner.variables().size(), 1);

  const Tensor c = Input({1});
  const Tensors both = inner({c, c * 10});
  const Model outer(c, both[0] - both[1]);
  expect_values(outer(Tensor({1, 2}, {2, 1})), {30, 60});
  expect_values(Model(left, left + 1)(Tensor({5}, {1, 1})), {6});
}

TEST(Functional, KeepsAModeThatACallStated) {
  const Tensor input = Input({200});
  const Model model(
      input, {Dropout(0.5)(input), Dropout(0.5)(input, inference), Dropout(0.5)(input, training)});
  const auto dropped = [&](const Context& ctx) {
    std::vector<bool> any;
    for (const Tensor& output : model(ones({1, 200}), ctx)) any.push_back(min(output).item() == 0);
    return any;
  };
  EXPECT_THAT(dropped(training), ElementsAre(true, false, true));
  EXPECT_THAT(dropped(inference), ElementsAre(false, false, true));
}

TEST(Functional, BuildingChangesNoStatistics) {
  const BatchNorm norm;
  norm(Input({2}), training);
  end_step();
  EXPECT_THAT(flat_weights(norm), ElementsAre(1, 1, 0, 0, 0, 0, 1, 1));
}

TEST(Functional, ALambdaRunsAgainForEachBatch) {
  const Tensor input = Input({1});
  const Lambda share([](const Tensor& x) { return x / x.shape()[0]; });
  expect_values(Model(input, share(input))(ones({4, 1})), {0.25, 0.25, 0.25, 0.25});
  expect_error("needs-a-layer", {"Lambda"}, [&] { Model(input, input / input.shape()[0]); });
  expect_error("needs-a-layer", {"slice"}, [&] { Model(input, slice(input, {{0, 8}})); });
  expect_error("needs-a-layer", {"slice"}, [&] { Model(input, slice(input, {{.begin = 1}})); });
}

TEST(Functional, NamesABadGraphOrBadData) {
  const Tensor a = Input({28, 28, 1});
  const Tensor b = Input({28, 28, 1}, {.name = "mask"});
  expect_error("invalid-model", {"'mask'", "not among"}, [&] { Model(a, a * b); });
  expect_error("invalid-model", {"input 0"}, [&] { Model(ones({1}), a); });
  expect_error("invalid-model", {"output 0"}, [&] { Model(a, ones({1})); });

  const Model model(a, Flatten()(a));
  expect_error("input-shape", {"(batch, 28, 28, 1)", "(60, 28, 28)", "expand_dims(x, -1)"},
               [&] { model.predict(ones({60, 28, 28})); });
  expect_error("input-shape", {"expand_dims(x, 0)"}, [&] { model.predict(ones({28, 28, 1})); });
  expect_error("input-shape", {"channels-first"}, [&] { model(ones({2, 1, 28, 28})); });
  expect_error("row-count", {"2 rows", "3"},
               [&] { Model({a, b}, a * b)({ones({2, 28, 28, 1}), ones({3, 28, 28, 1})}); });
}

TEST(Functional, CanBeThousandsOfLayersDeep) {
  const Tensor input = Input({1});
  Tensor x = input;
  for (int i = 0; i < 5000; ++i) x = Rescaling(1, 1)(x);
  expect_values(Model(input, x)(zeros({1, 1})), {5000});
}

TEST(Functional, OwnsEveryVariableThatItUsesOnce) {
  const Variable scale(Tensor(1.0));
  auto x = Input({2});
  const Tensor input = x;
  const Tensor orphaned = x + Dense(2)(ones({1, 3}));
  expect_error("invalid-model", {"no longer exists"}, [&] { Model(input, orphaned); });

  const Dense on_constant(2);
  x = Dense(1)(x * scale + on_constant(ones({1, 3})));
  const Model first(input, x);
  const Model second(input, x);
  EXPECT_EQ(first.trainable_variables().size(), 5);
  EXPECT_EQ(second.trainable_variables().size(), 5);
  EXPECT_EQ(Model(input, first(input) + second(input)).trainable_variables().size(), 5);
}

}  // namespace
}  // namespace candor::test
