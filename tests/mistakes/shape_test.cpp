#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

void train_on_noise(const Model& model, const Shape& images) {
  const Tensor x = Dice(1).tensor(images);
  model.compile({.loss = "mse"});
  model.fit(x, zeros(model.predict(x).shape()), quietly);
}

TEST(ShapeMistake, 1AColumnMinusAVector) {
  const Batch data = table_of(3, 100);
  const Told told{"outer-broadcast", "square(", {"(50, 1)", "(50)", "(50, 50)", "squeeze"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Sequential model{Input({4}), Dense(1)};
    Attempt::loop(model, Dataset(data).batch(50), [&](const Batch& rows, const Context&) {
      return square((attempt.fixed ? squeeze(model(rows.x), 1) : model(rows.x)) - rows.y);
    });
  });
  expect_values(MeanSquaredError()(Tensor({1, 2}, {2}), Tensor({1, 4}, {2, 1})), {2});
}

TEST(ShapeMistake, 2ChannelsFirst) {
  const Told told{"image-too-small",
                  "attempt.model",
                  {"height 1 and width 28", "channels-first", "(28, 28, 1)"}};
  expect_stopped(told, [](const Attempt& attempt) {
    const Shape image = attempt.fixed ? Shape{28, 28, 1} : Shape{1, 28, 28};
    const auto layers = []() -> std::vector<Layer> { return {Conv2D(2, 3)}; };
    train_on_noise(attempt.model(image, layers), image.inserted(0, 2));
  });
}

TEST(ShapeMistake, 3AMissingAxis) {
  const auto program = [](const Shape& given) {
    return [=](const Attempt& attempt) {
      const Sequential model{Input({28, 28, 1}), Conv2D(2, 3)};
      model.predict(zeros(attempt.fixed ? Shape{1, 28, 28, 1} : given));
    };
  };
  const std::string axes = "(batch, height, width, channels)";
  expect_stopped(
      {"input-shape", "predict", {axes, "(60, 28, 28)", "channel axis", "(60, 28, 28, 1)"}},
      program({60, 28, 28}));
  expect_stopped({"input-shape", "predict", {axes, "batch axis", "(1, 28, 28, 1)", "(x, 0)"}},
                 program({28, 28, 1}));
  expect_stopped({"input-shape", "predict", {"batch and channel axes"}}, program({28, 28}));
}

TEST(ShapeMistake, 4ImagesThatShrinkAway) {
  const Told told{"image-too-small",
                  "attempt.model",
                  {"'conv2d_3'", "28 -> 26 -> 13 -> 11 -> 5 -> 3 -> 1", "at least 38x38",
                   "(batch, 5, 5, 2)    'max_pool2d_1' (shape_test.cpp:"}};
  const auto layers = []() -> std::vector<Layer> {
    return {Conv2D(2, 3), MaxPool2D(),  Dropout(0.1), Conv2D(2, 3),
            MaxPool2D(),  Conv2D(2, 3), MaxPool2D(),  Conv2D(2, 3)};
  };
  expect_stopped(told, [&](const Attempt& attempt) {
    const int side = attempt.fixed ? 38 : 28;
    train_on_noise(attempt.model({side, side, 1}, layers), {2, side, side, 1});
  });
  expect_error("image-too-small", {}, [&] { Attempt(false, {}).model({37, 37, 1}, layers); });
}

TEST(ShapeMistake, 5ASkipAcrossAnOddSize) {
  const Told told{
      "shape-mismatch",
      "Concatenate",
      {"(batch, 88, 88, 1) comes from 'up'", "(batch, 89, 89, 1) comes from 'skip'",
       "height and width (axes 1 and 2)", "rounds 89 down to 44", "352x352 or 360x360"}};
  expect_stopped(told, [](const Attempt& attempt) {
    const int side = attempt.fixed ? 352 : 358;
    const Tensor image = Input({side, side, 1});
    const Tensor skip = Conv2D(1, 1, {.name = "skip"})(MaxPool2D()(MaxPool2D()(image)));
    const Tensor up = UpSampling2D(2, {.name = "up"})(MaxPool2D()(skip));
    train_on_noise(Model(image, Concatenate()({up, skip})), {1, side, side, 1});
  });
}

struct HandMadeHead : Module {
  explicit HandMadeHead(int features) : weights(add("weights", Variable(ones({features, 2})))) {}
  Tensor call(const Tensor& x, const Context& /*ctx*/) override { return matmul(x, weights); }
  Variable weights;
};

TEST(ShapeMistake, EverySizeIsTracedToItsLine) {
  const std::vector<std::string> chain{"comes from:", "(batch, 6, 6, 3)  'conv2d' (shape_test.cpp:",
                                       "(batch, 108)      'flatten' (shape_test.cpp:"};
  const auto ending_in = [](const Layer& last) {
    const Sequential model{Input({8, 8, 1}), Conv2D(3, 3), Flatten(), last};
  };
  expect_stopped({"shape-mismatch", "matmul", chain}, [&](const Attempt& attempt) {
    ending_in(HandMadeHead(attempt.fixed ? 108 : 100));
  });
  expect_stopped({"element-count", "Sequential", chain},
                 [&](const Attempt& attempt) { ending_in(Reshape({attempt.fixed ? 54 : 50, 2})); });
  expect_stopped({"input-shape", "Sequential", chain}, [&](const Attempt& attempt) {
    ending_in(attempt.fixed ? Layer(Dense(2)) : Conv2D(2, 1));
  });
}

}  // namespace
}  // namespace candor::test
