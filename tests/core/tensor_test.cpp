#include <limits>
#include <span>
#include <sstream>

#include "support/support.h"

namespace candor::test {
namespace {

TEST(Shape, IndexesFromBothEndsAndPrints) {
  const Shape shape{2, 3, 4};
  EXPECT_EQ(shape.elements(), 24);
  EXPECT_EQ(shape[-1], 4);
  EXPECT_EQ(shape.without(1), (Shape{2, 4}));
  EXPECT_EQ(shape.inserted(-1, 7), (Shape{2, 3, 4, 7}));
  EXPECT_EQ(to_string(shape.with(0, Shape::batch)), "(batch, 3, 4)");
  EXPECT_EQ(to_string(Shape()), "()");
  EXPECT_THROW(static_cast<void>(shape[3]), Error);
}

TEST(Shape, RefusesWhatNoTensorCanHave) {
  expect_error("invalid-shape", {"negative"}, [] { zeros({2, -3}); });
  expect_error("invalid-shape", {"too large"}, [] { zeros({1LL << 40, 1LL << 40}); });
  expect_error("invalid-shape", {"too large"}, [] { zeros({0, 1LL << 40, 1LL << 40}); });
  expect_error("invalid-shape", {"8 axes"}, [] { zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}); });
}

TEST(Tensor, TakesItsDtypeFromTheValues) {
  EXPECT_EQ(Tensor({1.5, 2.5}, {2}).dtype(), DType::float32);
  EXPECT_EQ(Tensor({1, 2.5}, {2}).dtype(), DType::float32);
  EXPECT_EQ(Tensor(std::vector<std::int64_t>{1, 2}, {2}).dtype(), DType::int32);
  EXPECT_EQ(Tensor(std::vector<std::uint8_t>{1, 2}, {2}).dtype(), DType::uint8);
  const Tensor flags(std::vector<bool>{true, false}, {2});
  EXPECT_EQ(flags.dtype(), DType::boolean);
  EXPECT_THAT(flags.to_vector<int>(), ElementsAre(1, 0));
  EXPECT_EQ(Tensor(16'777'217).item<int>(), 16'777'217);
}

TEST(Tensor, CopiesItsValues) {
  std::vector<float> values{1, 2, 3};
  const Tensor x(std::span<const float>(values), {3});
  values.assign(3, 0);
  EXPECT_THAT(x.to_vector(), ElementsAre(1, 2, 3));
}

TEST(Tensor, NamesBadUses) {
  expect_error("element-count", {"(2, 3)", "6 values", "4 were"},
               [] { Tensor({1, 2, 3, 4}, {2, 3}); });
  expect_error("invalid-argument", {"int32", "5000000000"}, [] { Tensor({5'000'000'000LL}, {1}); });
  expect_error("not-a-scalar", {"(5)", "sum"}, [] { sum(ones({5, 2}), 1).item(); });
  expect_error("undefined-tensor", {}, [] { exp(Tensor()); });
  expect_error("no-data", {"Input", "(batch, 3)"}, [] { (Input({3}) * 2).to_vector(); });
}

TEST(Tensor, Prints) {
  std::ostringstream text;
  text << Tensor(std::vector<std::uint8_t>{65, 2}, {1, 2}) << ' ' << Input({3}) << ' '
       << arange(11);
  EXPECT_EQ(
      text.str(),
      "uint8 (1, 2) [65, 2] float32 (batch, 3) int32 (11) [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, ...]");
}

TEST(Tensors, IsItsOnlyMemberAndRefusesToStandForSeveral) {
  Tensors group = Tensor(1.0);
  EXPECT_EQ((group + 1).item(), 2);
  group.push_back(Tensor(5.0));
  ASSERT_EQ(group.count(), 2);
  EXPECT_EQ(group[0].item() + group[1].item(), 6);
  expect_error("undefined-tensor", {"group of several"}, [&] { group + 1; });
}

TEST(Variable, AValueThatWasReadStaysAsItWas) {
  const Variable v(Tensor({1.0, 2.0}, {2}));
  const Tensor before = v;
  const Tensor doubled = v * 2;
  v.assign_add(Tensor(10.0));
  EXPECT_THAT(v.value().to_vector(), ElementsAre(11, 12));
  EXPECT_THAT(before.to_vector(), ElementsAre(1, 2));
  EXPECT_THAT(doubled.to_vector(), ElementsAre(2, 4));
}

TEST(Variable, RefusesAnotherShapeOrALossyDtype) {
  const Variable total(Tensor(0.0), {.name = "total"});
  expect_error("assign-shape", {"'total'", "()", "(5)", "mean"},
               [&] { total.assign_add(ones({5})); });
  expect_error("dtype-mismatch", {"int32"}, [] { Variable(Tensor(0)).assign(Tensor(0.5)); });
  EXPECT_EQ(total.value().item(), 0);
}

}  // namespace
}  // namespace candor::test
