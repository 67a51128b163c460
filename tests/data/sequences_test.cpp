#include <numeric>

#include "support/support.h"

namespace candor::test {
namespace {

/// For each length, the sequence 1, 2, ..., whose target is that length.
Dataset counting_sequences(const std::vector<int>& lengths) {
  return Dataset(Tensor(lengths, {std::ssize(lengths)})).map([](const Batch& row) {
    const Tensor x = arange(row.x.item<int>()) + 1;
    return Batch{x, row.x};
  });
}

std::vector<Batch> batches_in(const Dataset& dataset) {
  std::vector<Batch> batches;
  for (const Batch& batch : dataset) batches.push_back(batch);
  return batches;
}

TEST(PaddedBatch, PadsToTheLeastLengthThatHoldsTheBatch) {
  const Dataset padded = counting_sequences({1, 2, 0, 3, 1}).padded_batch(3, {.lengths = {2, 4}});
  const std::vector<Batch> batches = batches_in(padded);
  EXPECT_EQ(padded.size(), 2);
  expect_close(batches.at(0).x, Tensor({1, 0, 1, 2, 0, 0}, {3, 2}));
  expect_close(batches.at(1).x, Tensor({1, 2, 3, 0, 1, 0, 0, 0}, {2, 4}));
  expect_values(batches.at(1).y, {3, 1});

  std::vector<std::int64_t> lengths;
  for (const Batch& batch : counting_sequences({0, 8, 9, 64, 65, 127, 129, 1000}).padded_batch(1)) {
    lengths.push_back(batch.x.shape()[1]);
  }
  EXPECT_THAT(lengths, ElementsAre(8, 8, 16, 64, 80, 128, 160, 1024));
}

TEST(PaddedBatch, PadsTargetsAndWeightsButNotFixedInputs) {
  const Dataset tagged = counting_sequences({1, 2}).map(
      [](const Batch& b) { return Batch{{b.x, ones({2})}, b.x * 2, ones(b.x.shape())}; });
  const Batch batch = *tagged.padded_batch(2, {{3}, 9, -1, {1}}).begin();
  expect_values(batch.x[0], {1, 9, 9, 1, 2, 9});
  EXPECT_EQ(batch.x[1].shape(), Shape({2, 2}));
  expect_values(batch.y, {2, -1, -1, 2, 4, -1});
  expect_values(batch.sample_weight, {1, 0, 0, 1, 1, 0});

  expect_error("ragged-batch", {"target_padding_value"}, [&] { tagged.padded_batch(2).begin(); });
  expect_error("ragged-batch", {"2 steps"}, [&] { tagged.padded_batch(2, {{1}}).begin(); });
  expect_error("dtype-mismatch", {"0.5"}, [&] { tagged.padded_batch(2, {{}, 0.5}).begin(); });
  expect_error("invalid-argument", {"4, 2"}, [&] { return tagged.padded_batch(2, {{4, 2}}); });
}

TEST(PaddedBatch, BucketsLikeLengthsAndLeavesOneShortBatch) {
  const Dataset sequences = counting_sequences({1, 20, 9, 2, 21, 30, 3});
  std::vector<std::vector<int>> lengths;
  for (const Batch& batch : sequences.bucket_by_length(2)) {
    lengths.push_back(batch.y.to_vector<int>());
  }
  EXPECT_EQ(lengths, (std::vector<std::vector<int>>{{1, 2}, {20, 21}, {3, 9}, {30}}));
  const Dataset whole = sequences.bucket_by_length(2, {.drop_remainder = true});
  EXPECT_EQ(whole.size(), 3);
  EXPECT_EQ(batches_in(whole).size(), 3);
}

TEST(PaddedBatch, ChangesNoLossOfAMaskedModelOnReplicas) {
  const Model model = MirroredStrategy(devices_under_test(2)).scope([]() -> Model {
    return Sequential{Input({Shape::any}, {.dtype = DType::int32}),
                      Embedding(31, 4, {.mask_zero = true}), GlobalAveragePool1D(), Dense(1)};
  });
  model.compile({.optimizer = Adam({.learning_rate = 0.1}), .loss = "mae"});
  const Dataset sequences = counting_sequences({1, 20, 9, 2, 21, 30, 3});
  model.fit(sequences.shuffle().bucket_by_length(2), {.verbose = 0});
  double total = 0;
  for (const Batch& one : sequences.batch(1)) total += abs(model.predict(one.x) - one.y).item();
  EXPECT_NEAR(model.evaluate(sequences.padded_batch(4))["loss"], total / 7, 1e-5);
  EXPECT_NEAR(model.evaluate(sequences.bucket_by_length(2))["loss"], total / 7, 1e-5);
}

TEST(PaddedBatch, KeepsVaryingLengthsFromThrashingThePlans) {
  std::vector<int> lengths(70);
  std::iota(lengths.begin(), lengths.end(), 1);
  const Dataset sequences = counting_sequences(lengths).repeat(2);
  const auto go_through = [](const Dataset& batches) {
    for (const Batch& batch : batches) {
      Tensor x = batch.x;
      for (int i = 0; i < 24; ++i) x = sin(x);
      x.to_vector();
    }
  };
  go_through(sequences.padded_batch(1));
  const std::vector<Diagnostic> warnings = warnings_of([&] { go_through(sequences.batch(1)); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_EQ(warnings[0].code, "plan-thrash");
  EXPECT_THAT(warnings[0].facts.back(), HasSubstr("is now (1, "));
  EXPECT_THAT(warnings[0].fix, HasSubstr("padded_batch"));
}

TEST(SeriesWindows, PairEachWindowWithWhatFollowsIt) {
  const Tensor series = reshape(arange(12), {6, 2});
  const Batch all = *windows(series, {.length = 2, .horizon = 2, .targets = {1}}).batch(9).begin();
  expect_close(all.x, Tensor({0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7}, {3, 2, 2}));
  expect_close(all.y, Tensor({7, 9, 11}, {3, 1}));

  const Batch shifted =
      *windows(arange(8), {.length = 3, .target_steps = 3, .stride = 3}).batch(9).begin();
  expect_close(shifted.x, Tensor({0, 1, 2, 3, 4, 5}, {2, 3}));
  expect_close(shifted.y, Tensor({1, 2, 3, 4, 5, 6}, {2, 3}));

  expect_error("data-exhausted", {"6 steps"}, [&] { windows(series, {.length = 6}); });
  expect_error("invalid-argument", {"length"}, [&] { windows(series, {}); });
  expect_error("invalid-argument", {"its answer"}, [&] { windows(series, {2, 0}); });
  expect_error("index-range", {}, [&] { windows(series, {2, 1, {2}}); });
}

TEST(SeriesWindows, AreShuffledWithoutBeingMade) {
  // All of these windows together would take 40 GB.
  const Dataset all = windows(arange(200'000), {.length = 100'000});
  EXPECT_EQ(all.size(), 100'000);
  const Batch batch = *all.shuffle().skip(5).batch(3).begin();
  expect_close(batch.y, take(batch.x, 0, 1) + 100'000, 0);
  EXPECT_GT(max(take(batch.x, 0, 1)).item(), 7);
}

#if CANDOR_CSV
TEST(SeriesWindows, ForecastAColumnThatIsFeatureAndLabel) {
  const TemporaryFolder folder;
  const std::string file = folder.write("sales.csv", "price,sales\n1,10\n2,20\n3,30\n4,40\n");
  expect_error("invalid-argument", {"labels_are_features"},
               [&] { load_csv(file, {.features = {"sales"}, .labels = {"sales"}}); });
  const CsvTable table = load_csv(file, {.labels = {"sales"}, .labels_are_features = true});
  const Dataset batches = windows(table.rows, {.length = 2}).batch(2);
  expect_values(batches.begin()->x, {1, 10, 2, 20, 2, 20, 3, 30});
  expect_values(batches.begin()->y, {30, 40});

  const Sequential model{Input({2, 2}), Rescaling(0.02), Flatten(), Dense(1)};
  model.compile({.loss = "mse"});
  model.fit(batches, {.verbose = 0});

  const std::string picture = folder.path() / "sales.svg";
  plot_series({{"a<b", table.rows.y}, {"forecast", model.predict(batches)}}, picture,
              {"Sales", "day"});
  for (const char* part : {">a&lt;b<", ">forecast<", ">Sales<", ">day<", ">40<"}) {
    EXPECT_THAT(load_text(picture), HasSubstr(part));
  }
  expect_error("invalid-shape", {"'x'"}, [&] { plot_series({{"x", table.rows.x}}, picture); });
}
#endif

}  // namespace
}  // namespace candor::test
