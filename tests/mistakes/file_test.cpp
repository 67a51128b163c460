#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

class CheckpointMistake : public ::testing::Test {
 protected:
  static Model network(int filters = 2) {
    Sequential model{Input({4}),
                     Reshape({2, 2, 1}),
                     Conv2D(filters, 1, {.name = "conv"}),
                     Lambda([](const Tensor& x) { return mean(x, 3); }),
                     Flatten(),
                     Dense(1, {.name = "out"})};
    model.compile({.optimizer = Adam(), .loss = "mse"});
    return model;
  }

  TemporaryFolder folder;
  std::string path = folder.path() / "weights";
  Batch data = table_of(3);
};

TEST_F(CheckpointMistake, 1AnotherPrefix) {
  const Model saved = network();
  Sequential{Input({4}), saved, Dense(3)}.save_weights(path);
  const Told told{"weight-mismatch",
                  "load_weights",
                  {"none of the model's 4", "conv/kernel", "sequential/conv/bias",
                   "{.file_prefix = \"sequential/\", .model_prefix = \"\"}"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const Model model = network();
    const std::string prefix = attempt.fixed ? "sequential/" : "";
    const LoadedWeights result = model.load_weights(path, {.partial = true, .file_prefix = prefix});
    EXPECT_EQ(flat_weights(model), flat_weights(saved));
    EXPECT_EQ(result.loaded.size(), 4);
    EXPECT_THAT(result.missing, ElementsAre());
    EXPECT_THAT(result.unused, ElementsAre("dense/bias", "dense/kernel"));
  });
}

TEST_F(CheckpointMistake, 2ResumingFromWeightsAlone) {
  const auto save = [&](const Attempt& attempt) {
    const Model model = network();
    model.fit(data.x, data.y, quietly);
    model.save_weights(path, {.optimizers = attempt.fixed});
  };
  expect_stopped({"weight-mismatch", "load_weights", {path, "no optimizer", "model.save"}},
                 [&](const Attempt& attempt) {
                   save(attempt);
                   network().load_weights(path, {.optimizers = true});
                 });
  expect_warned({"fresh-optimizer", "model.fit", {"epoch 10", "Adam", "moments", path}},
                [&](const Attempt& attempt) {
                  save(attempt);
                  const Model model = network();
                  model.load_weights(path, {.optimizers = attempt.fixed});
                  model.fit(data.x, data.y, {.epochs = 11, .verbose = 0, .initial_epoch = 10});
                });
}

TEST_F(CheckpointMistake, 3AHalfWrittenFile) {
  network().save_weights(path);
  const std::uintmax_t size = std::filesystem::file_size(path);
  const Model model = network();
  const std::vector<float> before = flat_weights(model);
  const Told told{
      "file-damaged", "load_weights", {path, std::to_string(size), std::to_string(size - 9)}};
  expect_stopped(told, [&](const Attempt& attempt) {
    EXPECT_EQ(flat_weights(model), before);
    network().save_weights(path);
    if (!attempt.fixed) std::filesystem::resize_file(path, size - 9);
    model.load_weights(path);
  });
}

TEST_F(CheckpointMistake, 4AnotherNumberOfFilters) {
  const Model saved = network(1);
  saved.save_weights(path);
  const Model model = network(32);
  const std::vector<float> before = flat_weights(model.get_layer("conv"));
  const Told told{
      "weight-mismatch",
      "load_weights",
      {"conv/kernel is (1, 1, 1, 1) in the file but (1, 1, 1, 32) in the model", ".skip"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    EXPECT_NE(flat_weights(model.get_layer("out")), flat_weights(saved.get_layer("out")));
    const std::vector<std::string> skipped(attempt.fixed ? 1 : 0, "conv");
    const LoadedWeights result = model.load_weights(path, {.skip = skipped});
    EXPECT_THAT(result.missing, ElementsAre("conv/kernel", "conv/bias"));
  });
  EXPECT_EQ(flat_weights(model.get_layer("conv")), before);
  EXPECT_EQ(flat_weights(model.get_layer("out")), flat_weights(saved.get_layer("out")));
  expect_error("unknown-name", {"'conv'?"}, [&] { model.load_weights(path, {.skip = {"cnv"}}); });
}

class CsvMistake : public ::testing::Test {
 protected:
  std::string file(const std::string& text) const { return folder.write("table.csv", text); }

  TemporaryFolder folder;
};

#if CANDOR_CSV
TEST_F(CsvMistake, 1TheWrongSeparator) {
  const std::string path = file("a\tb\tc\td\n1\t2\t3\t4\n");
  const Told told{"csv-layout", "load_csv", {path, "a\tb\tc\td", "at ','", "4 at tabs"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    expect_values(load_csv(path, {.delimiter = attempt.fixed ? '\0' : ','}).rows.x, {1, 2, 3, 4});
  });
}

TEST_F(CsvMistake, 2AHeaderAsDataAndTheReverse) {
  const Told told{"csv-layout", "load_csv", {"line 1 looks like a header", "'age' and 'mass'"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const CsvOptions options{.header_line = attempt.fixed ? 1 : 0, .column_names = {"a", "b"}};
    expect_values(load_csv(file("age,mass\n1,2\n"), options).rows.x, {1, 2});
  });
  expect_warned({"csv-layout", "load_csv", {"line 1", "number 5.1", ".column_names"}},
                [&](const Attempt& attempt) {
                  const CsvOptions named{.column_names = {"a", "b"}};
                  load_csv(file("5.1,3.5\n1,2\n"), attempt.fixed ? named : CsvOptions());
                });
}

TEST_F(CsvMistake, 3ACellThatIsNoNumber) {
  for (const auto& [cell, code, shown] :
       {std::tuple(" NA", "missing-value", "'NA'"), std::tuple("", "missing-value", "empty"),
        std::tuple("lost", "bad-cell", "'lost'")}) {
    const std::string path = file(std::string("age,mass\n1,2\n3,") + cell + "\n");
    expect_stopped(
        {code, "load_csv", {path, "line 3", "'mass'", shown}}, [&](const Attempt& attempt) {
          const CsvOptions lenient{.missing = MissingValues::drop_row,
                                   .missing_markers = {"NA", "lost"}};
          expect_values(load_csv(path, attempt.fixed ? lenient : CsvOptions()).rows.x, {1, 2});
        });
  }
}

TEST_F(CsvMistake, 4TheLabelAmongTheFeatures) {
  std::string text = "size,is_sick,diagnosis\n";
  for (int row = 0; row < 40; ++row) {
    text += "0." + std::to_string(row) + (row % 3 == 0 ? ",1,1\n" : ",0,0\n");
  }
  const std::string path = file(text);
  const Told told{"label-leak", "model.fit", {"column 'is_sick' of x", "all 32 rows", "remove"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const std::vector<std::string> excluded(attempt.fixed ? 1 : 0, "is_sick");
    const CsvTable table = load_csv(path, {.labels = {"diagnosis"}, .exclude = excluded});
    const Batch rows = train_test_split(table.rows, {.test_size = 0.2}).train;
    const Model model = attempt.model([] { return Sequential{Dense(1)}; });
    model.compile({.loss = "mse"});
    model.fit(rows.x, rows.y, quietly);
  });
  expect_error("invalid-argument", {"'diagnosis' is both"}, [&] {
    load_csv(path, {.features = {"size", "diagnosis"}, .labels = {"diagnosis"}});
  });
}
#endif

}  // namespace
}  // namespace candor::test
