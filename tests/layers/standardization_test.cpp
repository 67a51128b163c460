#include "support/support.h"

namespace candor::test {
namespace {

Normalization of_pixels() {
  return Normalization({.mean = {120, 110, 100}, .variance = {3600, 3600, 3600}});
}

TEST(Normalization, StandardizesEachChannel) {
  const Normalization layer({.mean = {1, -2}, .variance = {4, 0.25}});
  expect_values(layer(Tensor({3, 0, 1, -3}, {2, 2})), {1, 4, 0, -2});
  EXPECT_EQ(layer.count_params(), 0);
  expect_error("input-shape", {}, [&] { layer(ones({2, 3})); });
}

TEST(Normalization, RejectsImpossibleStatistics) {
  expect_error("invalid-argument", {"2 means and 1 variance"},
               [] { Normalization({.mean = {0, 0}, .variance = {1}}); });
  expect_error("invalid-argument", {"variance"},
               [] { Normalization({.mean = {0, 0}, .variance = {1, 0}}); });
}

TEST(Normalization, WarnsIfTheFirstBatchIsOnAnotherScale) {
  const Tensor pixels = random_uniform({2, 8, 8, 3}) * 255;
  for (const Tensor& x : {pixels / 255, pixels / 127.5 - 1, (pixels - 115) / 58, pixels * 257}) {
    const auto warnings = warnings_of([&] { of_pixels()(x); });
    ASSERT_EQ(warnings.size(), 1);
    EXPECT_EQ(warnings[0].code, "input-scale");
  }
}

TEST(Normalization, RaisesNoFalseAlarm) {
  const Tensor unit = random_uniform({2, 8, 8, 3});
  const Tensor dark = unit * 20;
  const Tensor learned = Dense(3)(unit);
  for (const Tensor& x : {cast(unit * 255, DType::uint8), dark, unit * 0, learned, ones({1, 3})}) {
    EXPECT_THAT(warnings_of([&] { of_pixels()(x); }), ElementsAre());
  }
}

TEST(Normalization, WarnsOnceOnReplicas) {
  const MirroredStrategy strategy(devices_under_test(2));
  const Model model = strategy.scope([] { return Sequential{Input({8, 8, 3}), of_pixels()}; });
  EXPECT_EQ(warnings_of([&] { model.predict(random_uniform({4, 8, 8, 3})); }).size(), 1);
}

}  // namespace
}  // namespace candor::test
