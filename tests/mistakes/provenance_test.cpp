#include "mistakes/diagnosis.h"

// Mistakes that show only in where data has come from, or in what a model has seen before.

namespace candor::test {
namespace {

class Travelled : public ::testing::Test {
 protected:
  static Model ready(const Model& model, const char* loss = sparse_crossentropy) {
    model.compile({.optimizer = Adam({.learning_rate = 0.01}), .loss = loss});
    return model;
  }
  static Model sorter(const Attempt& attempt = {true, {}}) {
    return ready(classifier_for(attempt, 3, "softmax"));
  }
  static Model regression() { return ready(Sequential{Flatten(), Dense(1)}, "mse"); }
  static FitOptions validated_on(const ValidationData& other) {
    return {.verbose = 0, .validation_data = other};
  }

  const TemporaryFolder folder;
  Batch data = table_of(3, 192);
  Tensor x = data.x;
  Tensor y = data.y;
};

// Order.

TEST_F(Travelled, PredictionsOfShuffledRows) {
  const Model model = sorter();
  expect_warned({"shuffled-predictions", "model.predict", {"provenance_test.cpp:"}},
                [&](const Attempt& attempt) {
                  const Dataset rows(x, y);
                  model.predict((attempt.fixed ? rows : rows.shuffle(50)).batch(32).prefetch());
                });
  const Dataset fixed = Dataset(x, y).shuffle({}, {.reshuffle_each_iteration = false});
  model.predict(fixed.take(64).batch(32));
  model.evaluate(Dataset(x, y).shuffle().batch(32));
}

TEST_F(Travelled, InputsShuffledApartFromTargets) {
  expect_warned({"unpaired-rows", "model.fit", {"another draw of permutation"}},
                [&](const Attempt& attempt) {
                  const Tensor order = permutation(192);
                  const Tensor labels = gather(y, attempt.fixed ? order : permutation(192));
                  const Model model = sorter(attempt);
                  model.fit(gather(x, order) * 2, labels, quietly);
                });
  expect_warned({"unpaired-rows", ".fit", {"y was made before"}}, [&](const Attempt& attempt) {
    const Tensor order = permutation(192);
    const Batch mixed{gather(x, order), attempt.fixed ? gather(y, order) : y};
    sorter().fit(Dataset(train_test_split(mixed).train).shuffle().batch(32), quietly);
  });
  expect_warned({"unpaired-rows", ".fit", {"train_test_split"}}, [&](const Attempt& attempt) {
    const SplitOptions options{.seed = attempt.fixed ? Seed(3) : Seed()};
    const Tensor inputs = train_test_split({x}, options).train.x;
    sorter().fit(inputs, train_test_split({y}, options).train.x, quietly);
  });
}

TEST_F(Travelled, ShufflesThatKeepThePairsOrNeedNone) {
  const auto silent = [&](const Tensor& inputs, const Tensor& targets) {
    EXPECT_EQ(to_json(regression().check(inputs, targets)), "[]");
  };
  const Tensor real = ones({192});
  const Tensor order = permutation(192);
  silent(gather(x, permutation(192, 5)), gather(y, permutation(192, 5)));
  silent(gather(x, order), gather(y, Tensor(order.to_vector<int>(), {192})));
  silent(0.8 * x + 0.2 * gather(x, order), y);
  silent(gather(x, permutation(4), 1), y);
  EXPECT_THAT(to_json(regression().check(gather(x, order), real)), Not(HasSubstr("unpaired")));
  const auto jumble = [](const Batch& row) { return Batch{gather(row.x, permutation(4)), row.y}; };
  EXPECT_EQ(
      to_json(ready(Sequential{Dense(4)}, "mse").check(Dataset(x, sort(x)).map(jumble).batch(32))),
      "[]");
}

TEST_F(Travelled, ImagesMovedApartFromMasks) {
  const Tensor images = Dice(1).tensor({16, 4, 4, 1});
  const Tensor masks = Dice(2).tensor({16, 4, 4, 1});
  const auto segmenter = [] { return ready(Sequential{Conv2D(1, 1)}, "mse"); };
  const Dataset pairs(images, masks);
  expect_warned({"unpaired-augmentation", ".fit", {"targets are not"}},
                [&](const Attempt& attempt) {
                  const auto flip = [&](const Batch& row) {
                    const auto [image, mask] = random_flip({row.x, row.y});
                    return Batch{image, attempt.fixed ? Tensors(mask) : row.y};
                  };
                  segmenter().fit(pairs.map(flip).batch(8), quietly);
                });
  expect_warned({"unpaired-augmentation", ".fit", {"different draws"}},
                [&](const Attempt& attempt) {
                  const auto [image, mask] = random_flip({images, masks});
                  segmenter().fit(image, attempt.fixed ? mask : random_flip(masks), quietly);
                });
  const auto to_undo = [](const Batch& rows) { return Batch{random_flip(rows.x), rows.x / 2}; };
  segmenter().fit(pairs.batch(8).map(to_undo), quietly);
}

TEST_F(Travelled, RowsThatComeClassByClass) {
  const Tensor by_class = argsort(y);
  const Dataset sorted(gather(x, by_class), gather(y, by_class));
  const auto same = [](const Batch& rows) { return rows; };
  for (const Dataset& broken : {sorted.batch(16), sorted.shuffle(8).batch(4),
                                sorted.batch(16).shuffle(), sorted.batch(16).map(same)}) {
    expect_warned({"sorted-batches", ".fit", {"the same class"}}, [&](const Attempt& attempt) {
      sorter().fit(attempt.fixed ? sorted.shuffle(150).batch(16).map(same) : broken, quietly);
    });
  }
  EXPECT_THAT(to_json(sorter().check(gather(x, by_class), gather(y, by_class), {.shuffle = false})),
              HasSubstr("sorted-batches"));
  sorter().fit(x, y, {.verbose = 0, .shuffle = false});
}

TEST_F(Travelled, StateCarriedAcrossShuffledBatches) {
  const Tensor steps = reshape(x, {192, 2, 2});
  const Tensor regimes = cast(arange(192) / 64, DType::int32);
  expect_warned({"shuffled-state", "model.fit", {"gru", ".shuffle = false"}},
                [&](const Attempt& attempt) {
                  const Model model = ready(attempt.model({2, 2}, []() -> std::vector<Layer> {
                    return {GRU(4, {.stateful = true}), Dense(3, {.activation = "softmax"})};
                  }));
                  model.fit(steps, regimes, {.verbose = 0, .shuffle = !attempt.fixed});
                });
}

// Names and scales.

#if CANDOR_IMAGES
TEST_F(Travelled, FoldersNumberedDifferently) {
  for (const std::string place : {"train/ant", "train/bee", "train/cat", "test/bee", "test/cat"}) {
    std::filesystem::create_directories(folder.path() / place);
    const auto seed = static_cast<unsigned char>(place.back());
    save_png(folder.path() / place / "1.png",
             cast((Dice(seed).tensor({2, 2, 3}) + 1) * 99, DType::uint8));
  }
  const auto batches = [](const ImageFolder& images) {
    return Dataset(images.index).map(images.decode).batch(4).map([](const Batch& rows) {
      return Batch{rows.x / 255, to_categorical(rows.y, 3)};
    });
  };
  const ImageFolder train = load_image_folder(folder.path() / "train");
  expect_warned(
      {"class-numbering", "model.fit", {"'bee' is number 0", "was number 1", ".class_names"}},
      [&](const Attempt& attempt) {
        ImageFolderOptions options;
        if (attempt.fixed) options.class_names = train.class_names;
        const Dataset test = batches(load_image_folder(folder.path() / "test", options));
        const Model model = ready(Sequential{Flatten(), Dense(3, {.activation = "softmax"})},
                                  "categorical_crossentropy");
        model.fit(batches(train), validated_on(test));
      });
}
#endif

#if CANDOR_CSV
TEST_F(Travelled, TablesNumberedOrLaidOutDifferently) {
  const CsvOptions options{.labels = {"kind"}, .categorical = {"kind"}};
  const CsvTable train =
      load_csv(folder.write("a.csv", "u,v,kind\n1,0,ant\n0,1,bee\n1,1,cat\n"), options);
  const Model model = ready(Sequential{Dense(3, {.activation = "softmax"})});
  model.fit(train.rows.x, train.rows.y, quietly);

  const std::string fewer = folder.write("b.csv", "u,v,kind\n0,1,bee\n1,1,cat\n");
  expect_warned({"class-numbering", "model.evaluate", {"column 'kind'", "b.csv", ".vocabularies"}},
                [&](const Attempt& attempt) {
                  CsvOptions alike = options;
                  if (attempt.fixed) alike.vocabularies = train.vocabularies;
                  model.evaluate(stream_csv(fewer, alike).rows.batch(2));
                });
  const Batch renumbered = load_csv(fewer, options).rows;
  model.evaluate(renumbered.x, renumbered.y + 1);

  const std::string swapped = folder.write("c.csv", "v,u\n0,1\n1,1\n");
  expect_warned({"column-order", "model.predict", {"'v' is feature 0"}},
                [&](const Attempt& attempt) {
                  CsvOptions alike;
                  if (attempt.fixed) alike.features = train.numeric_features;
                  model.predict(load_csv(swapped, alike).rows.x);
                });
}
#endif

TEST_F(Travelled, DataStandardizedByItsOwnStatistics) {
  const auto standardized = [](const Tensor& values, const Tensor& by) {
    return (values - mean(by, 0)) / sqrt(variance(by, 0));
  };
  const Model model = sorter();
  model.fit(standardized(x, x), y, quietly);
  const Tensor later = Dice(5).tensor({192, 4});
  expect_warned({"input-range", "model.predict", {"other statistics", "column 0"}},
                [&](const Attempt& attempt) {
                  const Tensor drifted = later + 1;
                  model.predict(standardized(drifted, attempt.fixed ? x : drifted));
                });
  model.predict(standardized(later, later));
}

TEST_F(Travelled, PixelsCentredOnlyInTraining) {
  const Tensor centred = Dice(1).tensor({64, 4, 4, 3});
  expect_warned({"input-range", "model.predict", {"centred"}}, [&](const Attempt& attempt) {
    const Model model = regression();
    model.fit(centred, mean(centred, {1, 2, 3}), quietly);
    model.predict(attempt.fixed ? centred : (centred + 1) / 2);
  });
}

// Leaks.

TEST_F(Travelled, FoldsThatShareAModel) {
  const Folds folds = k_fold(data, 3);
  expect_warned({"validation-leak", "model.fit", {"earlier call", "new model"}},
                [&](const Attempt& attempt) {
                  const Model model = sorter(attempt);
                  const std::vector<Tensor> first = model.get_weights();
                  for (const auto [train, test] : folds) {
                    if (attempt.fixed) model.set_weights(first);
                    model.fit(train.x, train.y, validated_on(test));
                  }
                });
  expect_warned({"validation-leak", "model.evaluate", {"128 rows"}}, [&](const Attempt& attempt) {
    const Model shared = sorter();
    for (const auto [train, test] : folds) {
      const Model model = attempt.fixed ? sorter() : shared;
      model.fit(train.x, train.y, quietly);
      model.evaluate(test.x, test.y);
    }
  });
}

TEST_F(Travelled, CallsOfFitThatRightlyShareRows) {
  const Model model = sorter();
  const Dataset rows(data);
  for (int round = 0; round < 3; ++round) model.fit(x, y, {.verbose = 0, .validation_split = 0.25});
  model.evaluate(rows.take(32).batch(32));
  const Batch next_task = table_of(3, 128, 2);
  model.fit(next_task.x, next_task.y, validated_on(rows.take(144).batch(32)));

  const Model walking = sorter();
  for (int known = 48; known < 192; known += 48) {
    walking.fit(rows.take(known).batch(16), validated_on(rows.skip(known).take(48).batch(16)));
  }
}

TEST_F(Travelled, WindowsSplitAtRandom) {
  const Dataset all = windows(Dice(2).tensor({408, 1}), {.length = 8});
  const Told told{"validation-leak", "model.", {"overlap the training windows", "by time"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Dataset order =
        attempt.fixed ? all : all.shuffle({}, {.reshuffle_each_iteration = false});
    const Model model = regression();
    model.fit(order.take(300).shuffle().batch(32), validated_on(order.skip(300).batch(32)));
  });
  const Batch table = *all.batch(400).begin();
  expect_warned(told, [&](const Attempt& attempt) {
    const auto [train, test] =
        attempt.fixed ? k_fold(table, 4, {.shuffle = false}).at(1) : train_test_split(table);
    const Model model = regression();
    model.fit(train.x, train.y, quietly);
    model.evaluate(test.x, test.y);
    model.evaluate(train.x, train.y);
  });
  const Tensor bits = cast(Dice(3).labels({400, 12}, 2), DType::float32);
  regression().fit(bits, mean(bits, 1), {.verbose = 0, .validation_split = 0.25});
}

}  // namespace
}  // namespace candor::test
