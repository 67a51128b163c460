#include <algorithm>

#include "support/support.h"

namespace candor::test {
namespace {

TEST(Split, DealsEveryRowOnceAndKeepsItWhole) {
  const Tensor ids = arange(100);
  const auto [train, test] =
      train_test_split({{ids, ids * 2}, ids * 3, ids * 4}, {.test_size = 0.07});
  EXPECT_EQ(test.y.shape(), Shape{7});
  for (const Batch& part : {train, test}) {
    expect_close(part.x[1], part.x[0] * 2);
    expect_close(part.y, part.x[0] * 3);
    expect_close(part.sample_weight, part.x[0] * 4);
  }
  std::vector<int> dealt = concat({train.x[0], test.x[0]}).to_vector<int>();
  EXPECT_FALSE(std::is_sorted(dealt.begin(), dealt.begin() + 93));
  std::ranges::sort(dealt);
  EXPECT_EQ(dealt, ids.to_vector<int>());
  EXPECT_EQ(train_test_split({arange(10)}).test.x.shape(), Shape{3});
}

TEST(Split, FollowsItsSeedOrElseTheGlobalOne) {
  const auto draw = [](Seed seed) {
    return train_test_split({arange(40)}, {.seed = seed}).test.x.to_vector<int>();
  };
  const std::vector<int> first = draw({});
  EXPECT_NE(draw({}), first);
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
  set_seed(0);
  EXPECT_EQ(draw({}), first);
}

TEST(Split, GivesEachClassItsShare) {
  std::vector<int> classes(100, 0);
  std::fill_n(classes.begin(), 30, 1);
  std::fill_n(classes.begin(), 10, 2);
  const Tensor labels(classes, {100});
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const SplitOptions options{.test_size = 0.2, .stratify = true, .seed = seed};
    const Tensor numbers = train_test_split({arange(100), labels}, options).test.y;
    expect_values(sum(one_hot(numbers, 3), 0), {14, 4, 2});
    const Tensor rows = train_test_split({arange(100), one_hot(labels, 3)}, options).train.y;
    expect_values(sum(rows, 0), {56, 16, 8});
  }
}

TEST(Split, RefusesWhatCannotBeSplit) {
  const Tensor x = arange(2);
  expect_error("invalid-argument", {"test_size", "20"}, [&] { train_test_split({x}, {20}); });
  expect_error("data-exhausted", {"2 rows"}, [&] { train_test_split({x}, {0.9}); });
  expect_error("row-count", {"2 rows"}, [&] { train_test_split({x, arange(3)}); });
  expect_error("invalid-argument", {"no y"}, [&] { train_test_split({x}, {.stratify = true}); });
  expect_error("invalid-argument", {"not whole"},
               [&] { train_test_split({x, Tensor({0.5, 1.0}, {2})}, {.stratify = true}); });
}

}  // namespace
}  // namespace candor::test
