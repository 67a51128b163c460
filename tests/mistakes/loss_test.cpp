#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

TEST(LossMistake, 1SoftmaxTwice) {
  const Batch data = table_of(10);
  const auto program = [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 10, "softmax");
    model.compile({.loss = SparseCategoricalCrossentropy({.from_logits = !attempt.fixed})});
    model.fit(data.x, data.y, quietly);
  };
  expect_stopped({"loss-activation", "model.fit", {"head'", "softmax", "from_logits"}}, program);
}

TEST(LossMistake, 2ScoresAsProbabilities) {
  const Batch data = table_of(2);
  const auto program = [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 1, attempt.fixed ? "sigmoid" : "linear");
    model.compile({.loss = "binary_crossentropy"});
    model.fit(data.x, data.y, quietly);
  };
  expect_stopped({"loss-activation", "model.fit", {"head'", "[0, 1]", "binary_cross", "sigmoid"}},
                 program);
}

TEST(LossMistake, 2ACustomLastLayerLeavesTheRange) {
  const Batch data = table_of(2);
  const auto make = [](const Attempt& attempt) {
    const auto squash = [=](const Tensor& x) { return attempt.fixed ? sin(x) / 2 + 0.5 : sin(x); };
    return attempt.model(
        {4}, [&]() -> std::vector<Layer> { return {Dense(1), Lambda(squash, {.name = "wave"})}; });
  };
  const std::vector<std::string> facts{"wave'", "leave [0, 1]", "they run from -0."};
  expect_stopped({"loss-activation", "model.fit", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    model.compile({.loss = "binary_crossentropy"});
    model.fit(data.x, data.y, quietly);
  });
  expect_stopped({"loss-activation", "per_example", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    Attempt::loop(model, Dataset(data).batch(32), [&](const Batch& rows, const Context&) {
      return BinaryCrossentropy().per_example(rows.y, model(rows.x));
    });
  });
}

TEST(LossMistake, 3SoftmaxOverOneUnit) {
  const Batch data = table_of(2);
  const Told told{"one-class", "classifier_for", {"head'", "always 1", "sigmoid"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 1, attempt.fixed ? "sigmoid" : "softmax");
    model.compile({.loss = "mse"});
    model.fit(data.x, data.y, quietly);
  });
  expect_stopped({"one-class", "Softmax()", {"'softmax'"}}, [](const Attempt& attempt) {
    Softmax()(Dense(attempt.fixed ? 2 : 1)(Input({4})));
  });
}

TEST(LossMistake, 4TheOtherEncodingOfLabels) {
  const Batch data = table_of(2);
  const auto program = [&](const char* loss, const char* sibling, const Tensor& labels) {
    return [=](const Attempt& attempt) {
      const Model model = classifier_for(attempt, 2, "softmax");
      model.compile({.loss = attempt.fixed ? sibling : loss});
      model.fit(data.x, labels, quietly);
    };
  };
  expect_stopped({"label-encoding", "model.fit", {"(batch, 2)", "(batch, 1)", "use sparse_cat"}},
                 program("categorical_crossentropy", sparse_crossentropy, expand_dims(data.y, 1)));
  expect_stopped({"label-encoding", "model.fit", {"one-hot rows", "use categorical_cross"}},
                 program(sparse_crossentropy, "categorical_crossentropy", one_hot(data.y, 2)));
}

TEST(LossMistake, 5LabelsFromOne) {
  const Batch data = table_of(5);
  for (const bool streamed : {false, true}) {
    const Told told{"label-range", "model.fit", {"0..4", "holds 5", "from 1 to 5", "subtract 1"}};
    expect_stopped(told, [&](const Attempt& attempt) {
      const Model model = classifier_for(attempt, 5, "softmax");
      model.compile({.loss = sparse_crossentropy});
      const Dataset rows = Dataset(data.x, data.y + (attempt.fixed ? 0 : 1)).batch(64);
      model.fit(streamed ? rows.map([](const Batch& batch) { return batch; }) : rows, quietly);
    });
  }
}

TEST(LossMistake, 6MasksOfBytes) {
  const Tensor images = Dice(1).tensor({4, 6, 6, 3});
  const Tensor masks = cast((max(images, 3, {.keepdims = true}) > 0.5) * 255, DType::uint8);
  const Told told{"target-range", "model.fit", {"[0, 1]", "row 0 holds 255", "divide"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const Model model = attempt.model({6, 6, 3}, []() -> std::vector<Layer> {
      return {Conv2D(1, 1, {.activation = "sigmoid"})};
    });
    model.compile({.loss = "binary_crossentropy"});
    model.fit(images, attempt.fixed ? masks / 255 : masks, quietly);
  });
}

TEST(LossMistake, 7AccuracyOfPrices) {
  const Batch data = table_of(3);
  const Told told{"metric-targets", "model.fit", {"accuracy", "from 21.6 to 23.6", "mae"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 1, "linear");
    model.compile({.loss = "mse", .metrics = {attempt.fixed ? "mae" : "accuracy"}});
    model.fit(data.x, data.y + 21.6, quietly);
  });
}

TEST(LossMistake, TargetsThatTheLastActivationCannotReach) {
  const Batch data = table_of(3);
  const Told told{"output-range", "model.fit", {"head'", "sigmoid", "100% of the targets"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 1, attempt.fixed ? "linear" : "sigmoid");
    model.compile({.loss = "mse"});
    model.fit(data.x, data.y + 21.6, quietly);
  });
}

TEST(LossMistake, SeveralClassesForASoftmax) {
  const Tensor x = table_of(2).x;
  for (const char* loss : {"categorical_crossentropy", "binary_crossentropy"}) {
    expect_warned({"multi-label", "model.fit", {"ones", "sigmoid"}}, [&](const Attempt& attempt) {
      const Model model = classifier_for(attempt, 4, attempt.fixed ? "sigmoid" : "softmax");
      model.compile({.loss = attempt.fixed ? "binary_crossentropy" : loss});
      model.fit(x, x > 0, quietly);
    });
  }
}

TEST(LossMistake, AMetricOfProbabilitiesOnLogits) {
  const Batch data = table_of(2);
  const Told told{"metric-activation", "model.fit", {"auc", "{.from_logits = true}"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 1, "linear");
    model.compile({.loss = BinaryCrossentropy({.from_logits = true}),
                   .metrics = {"accuracy", AUC({.from_logits = attempt.fixed})}});
    model.fit(data.x, data.y, quietly);
  });
}

}  // namespace
}  // namespace candor::test
