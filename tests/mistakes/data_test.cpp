#include <cmath>

#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

Model compiled_classifier(const Attempt& attempt, int classes,
                          Location where = Location::current()) {
  const Model model = classifier_for(attempt, classes, "softmax", where);
  model.compile({.loss = sparse_crossentropy});
  return model;
}

Dataset as_stream(const Dataset& batches) {
  return batches.map([](const Batch& batch) { return batch; });
}

Tensor spoil_row(const Tensor& x, int row) {
  const Tensor is_row = arange(x.shape()[0]) == row;
  return where(x.rank() > 1 ? expand_dims(is_row, 1) : is_row, NAN, x);
}

TEST(DataMistake, 1AConstantColumnStandardized) {
  const Batch data = table_of(2);
  const Tensor raw = data.x * Tensor({1, 1, 0, 1}, {4});
  const Told told{"non-finite-data",
                  "model.fit",
                  {"training data, x has 64 values", "row 0, column 2", "division by zero"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const Model model = compiled_classifier(attempt, 2);
    model.fit(raw / (sqrt(variance(raw, 0)) + (attempt.fixed ? 1e-7 : 0)), data.y, quietly);
  });
}

TEST(DataMistake, 1NaNWhereverItIs) {
  const Batch data = table_of(2);
  const Tensor weights = ones({64});
  const auto with = [&](const std::function<void(const Model&, int row)>& use) {
    return [=](const Attempt& attempt) {
      use(compiled_classifier(attempt, 2), attempt.fixed ? -1 : 50);
    };
  };
  expect_stopped(
      {"non-finite-data", "m.fit", {"y has 1 value", "row 50"}},
      with([&](const Model& m, int row) { m.fit(data.x, spoil_row(data.y, row), quietly); }));
  expect_stopped({"non-finite-data", "m.fit", {"sample_weight has 1", "row 50"}},
                 with([&](const Model& m, int row) {
                   m.fit(data.x, data.y, {.verbose = 0, .sample_weight = spoil_row(weights, row)});
                 }));
  expect_stopped({"non-finite-data", "m.fit", {"validation data, x has 4", "row 50"}},
                 with([&](const Model& m, int row) {
                   m.fit(spoil_row(data.x, row), data.y, {.verbose = 0, .validation_split = 0.3});
                 }));
  expect_stopped({"non-finite-data", "m.fit", {"batch 3 of the training data", "row 2"}},
                 with([&](const Model& m, int row) {
                   m.fit(as_stream(Dataset(spoil_row(data.x, row), data.y).batch(16)), quietly);
                 }));
  expect_stopped({"non-finite-data", "m.evaluate", {"row 50"}}, with([&](const Model& m, int row) {
                   m.evaluate(spoil_row(data.x, row), data.y);
                 }));
  expect_stopped({"non-finite-data", "m.predict", {"row 50"}},
                 with([&](const Model& m, int row) { m.predict(spoil_row(data.x, row)); }));
}

class Pixels : public ::testing::Test {
 protected:
  static Model reader(const Attempt& attempt, double scale = 1) {
    const Model model = attempt.model({8, 8, 1}, [&]() -> std::vector<Layer> {
      return {Rescaling(scale), Conv2D(2, 3), Flatten(), Dense(2, {.activation = "softmax"})};
    });
    model.compile({.loss = sparse_crossentropy});
    return model;
  }

  Tensor raw = cast((Dice(1).tensor({32, 8, 8, 1}) + 1) * 128, DType::uint8);
  Tensor scaled = raw / 255;
  Tensor labels = arange(32) > 15;
};

TEST_F(Pixels, DataMistake2AnotherScaleThanInTraining) {
  const std::vector<std::string> facts{"from 0 to 255", "from 0 to 1", "255 times", "Rescaling"};
  expect_warned({"input-range", "model.predict", facts}, [&](const Attempt& attempt) {
    const Model model = reader(attempt);
    model.fit(scaled, labels, quietly);
    model.predict(attempt.fixed ? scaled : raw);
  });
  expect_warned({"input-range", "model.fit", facts}, [&](const Attempt& attempt) {
    const Dataset other = as_stream(Dataset(attempt.fixed ? scaled : raw, labels).batch(16));
    const Model model = reader(attempt);
    model.fit(scaled, labels, {.verbose = 0, .validation_data = other});
  });
  expect_warned({"input-range", "evaluate", facts}, [&](const Attempt& attempt) {
    const TemporaryFolder folder;
    const Model model = reader(Attempt(attempt.fixed, {}), 1.0 / 255);
    model.fit(raw, labels, quietly);
    model.save(folder.path() / "model");
    load_model(folder.path() / "model").evaluate(attempt.fixed ? raw : scaled, labels);
  });
}

TEST_F(Pixels, DataMistake2NeverScaled) {
  const std::vector<std::string> facts{"conv2d'", "from 0 to 255", "Rescaling(1.0 / 255)"};
  expect_warned({"raw-pixels", "model.fit", facts}, [&](const Attempt& attempt) {
    const Model model = reader(attempt, attempt.fixed ? 1.0 / 255 : 1);
    model.fit(raw, labels, quietly);
  });
  expect_warned({"raw-pixels", "Attempt::loop", {"dense'"}}, [&](const Attempt& attempt) {
    const Model model =
        attempt.model({8, 8, 1}, []() -> std::vector<Layer> { return {Flatten(), Dense(1)}; });
    const auto loss = [&](const Batch& rows, const Context&) { return square(model(rows.x)); };
    Attempt::loop(model, Dataset(attempt.fixed ? scaled : raw).batch(32), loss);
  });
}

TEST(DataMistake, 3LabelsOfAnotherSplit) {
  const Batch data = table_of(2, 60);
  const Batch test = table_of(2, 10, 2);
  expect_stopped(
      {"row-count", "model.fit", {"training data, x has 60 rows but y has 10", "same split"}},
      [&](const Attempt& attempt) {
        const Model model = compiled_classifier(attempt, 2);
        model.fit(data.x, attempt.fixed ? data.y : test.y, quietly);
      });
  expect_stopped({"row-count", "model.fit", {"validation data, x has 10 rows but y has 60"}},
                 [&](const Attempt& attempt) {
                   const Model model = compiled_classifier(attempt, 2);
                   const ValidationData other{test.x, attempt.fixed ? test.y : data.y};
                   model.fit(data.x, data.y, {.verbose = 0, .validation_data = other});
                 });
}

TEST(DataMistake, 4RowsSortedByClass) {
  const auto program = [](int classes) {
    return [=](const Attempt& attempt) {
      const Tensor sorted = cast(arange(100) * classes / 100, DType::int32);
      const Dataset rows(table_of(2, 100).x, sorted);
      const Batch data = *(attempt.fixed ? rows.shuffle() : rows).batch(100).begin();
      const Model model = compiled_classifier(attempt, classes);
      model.fit(data.x, data.y, {.verbose = 0, .validation_split = 0.2});
    };
  };
  expect_warned({"class-mix",
                 "model.fit",
                 {"class 4 is", "training: 0: 20, 1: 20, 2: 20, 3: 20", "validation: 4: 20",
                  "the last rows", "stratify"}},
                program(5));
  expect_warned({"class-mix", "model.fit", {"very different", "0: 50, 1: 30"}}, program(2));
}

TEST(DataMistake, 5ASplitAfterAShuffle) {
  const std::vector<std::string> facts{
      "shuffle (data_test.cpp:", "take (data_test.cpp:", "skip (data_test.cpp:", "split first"};
  const auto shuffled = [](const Attempt& attempt) {
    return Dataset(table_of(2, 100)).shuffle({}, {.reshuffle_each_iteration = !attempt.fixed});
  };
  expect_stopped({"unstable-split", "model.fit", facts}, [&](const Attempt& attempt) {
    const Dataset all = shuffled(attempt);
    const Dataset rest = all.skip(80).batch(8);
    const Model model = compiled_classifier(attempt, 2);
    model.fit(all.take(80).shuffle().batch(8), {.verbose = 0, .validation_data = rest});
  });
  expect_stopped({"unstable-split", "model.evaluate", facts}, [&](const Attempt& attempt) {
    const Dataset all = as_stream(shuffled(attempt).batch(10));
    const Model model = compiled_classifier(attempt, 2);
    model.fit(all.skip(2), quietly);
    model.evaluate(all.take(2));
  });
}

TEST(DataMistake, ValidationRowsAmongTheTrainingRows) {
  const Dataset all(table_of(2, 100));
  const Told told{"validation-leak", "model.fit", {"20 of the 20", "row 80 is training row 80"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = compiled_classifier(attempt, 2);
    const Dataset rows = all.take(attempt.fixed ? 80 : 100).batch(8);
    model.fit(rows, {.verbose = 0, .validation_data = all.skip(80).batch(8)});
  });
}

TEST(DataMistake, 6TooFewBatches) {
  const Dataset batches = Dataset(table_of(2)).batch(4);
  const auto program = [](const Dataset& data) {
    return [=](const Attempt& attempt) {
      const Model model = compiled_classifier(attempt, 2);
      const FitOptions options{.epochs = 5, .verbose = 0, .steps_per_epoch = 5};
      model.fit(attempt.fixed ? data.repeat() : data, options);
    };
  };
  expect_stopped({"data-exhausted", "model.fit", {"epoch 4", "16 batches", "need 25", "repeat"}},
                 program(batches));
  const auto start = [&]() -> Generator {
    return [next = batches.begin()]() mutable -> std::optional<Batch> {
      if (next == std::default_sentinel) return std::nullopt;
      const Batch batch = *next;
      return ++next, batch;
    };
  };
  expect_stopped({"data-exhausted", "model.fit", {"epoch 4", "16 batches", "need 25"}},
                 program(Dataset::from_generator(start, {.batch_size = 4})));
}

TEST(DataMistake, 7BatchedTwiceOrNever) {
  const Dataset rows(table_of(2));
  const auto program = [&](const Dataset& broken) {
    return [=](const Attempt& attempt) {
      const Model model = compiled_classifier(attempt, 2);
      model.fit(attempt.fixed ? rows.batch(8) : broken, quietly);
    };
  };
  expect_stopped({"batching", "model.fit", {"by 8 and then by 4", "keep one"}},
                 program(rows.batch(8).batch(4)));
  expect_stopped({"batching", "model.fit", {"never batched"}}, program(rows));
}

}  // namespace
}  // namespace candor::test
