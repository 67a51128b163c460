#include "support/support.h"

namespace candor::test {
namespace {

TEST(Diagnostics, HaveOneForm) {
  const Diagnostic diagnostic{.code = "some-code",
                              .message = "what is wrong",
                              .facts = {"a fact"},
                              .fix = "do this",
                              .where = {"src/train.cpp", 31},
                              .context = "fit()"};
  EXPECT_STREQ(
      Error(diagnostic).what(),
      "error[some-code]: what is wrong\n  at train.cpp:31, in fit()\n  a fact\n  fix: do this");
}

TEST(Diagnostics, PointAtTheLineOfAFunctionAnOperatorOrAComposite) {
  const Tensor a = ones({2, 3});
  const Tensor b = ones({4});
  EXPECT_EQ(errors_of([&] { matmul(a, b); }).at(0).where.line, __LINE__);
  EXPECT_EQ(errors_of([&] { a + b; }).at(0).where.line, __LINE__);
  EXPECT_EQ(errors_of([&] { return b > a; }).at(0).where.line, __LINE__);
  EXPECT_EQ(errors_of([&] { variance(a, 5); }).at(0).where.line, __LINE__);
  EXPECT_EQ(errors_of([&] { variance(a, 5); }).at(0).context, "variance()");
}

TEST(Diagnostics, AFaultInTheDataPointsAtTheOpAndNotAtTheRead) {
  const int line = __LINE__ + 1;
  const Tensor picked = gather(ones({3}), Tensor({0, 3}, {2}));
  const Diagnostic error = errors_of([&] { sum(picked).item(); }).at(0);
  EXPECT_EQ(error.code, "index-range");
  EXPECT_EQ(error.where.line, line);
  EXPECT_THAT(error.message, HasSubstr("3 at position 1 is outside 0..2"));
}

TEST(Diagnostics, EveryOpChecksItsArguments) {
  const Tensor x = ones({2, 3});
  const Tensor images = ones({1, 4, 4, 3});
  expect_error("shape-mismatch", {"(2, 3)", "(2)"}, [&] { x* ones({2}); });
  expect_error("shape-mismatch", {"(2, 3)", "transpose"}, [&] { matmul(x, x); });
  expect_error("shape-mismatch", {"axis 0"}, [&] { concat({x, ones({2, 4})}); });
  expect_error("shape-mismatch", {"(2, 3)", "(2, 1)"}, [&] { broadcast_to(x, {2, 1}); });
  expect_error("shape-mismatch", {"(3, 3, 2, 8)"}, [&] { conv2d(images, ones({3, 3, 2, 8})); });
  expect_error("shape-mismatch", {"gamma"}, [&] { batch_norm_training(x, ones({2}), ones({3})); });
  expect_error("shape-mismatch", {"(3)"}, [&] { softmax_cross_entropy(x, arange(3)); });
  expect_error("element-count", {"(2, 3)", "(4, -1)"}, [&] { reshape(x, {4, -1}); });
  expect_error("invalid-shape", {"-1"}, [&] { reshape(x, {-1, -1}); });
  expect_error("invalid-axis", {"axis 2"}, [&] { sum(x, 2); });
  expect_error("invalid-axis", {"twice"}, [&] { sum(x, {1, -1}); });
  expect_error("invalid-axis", {"twice"}, [&] { transpose(x, {0, 0}); });
  expect_error("invalid-axis", {"empty"}, [&] { max(ones({0})); });
  expect_error("invalid-axis", {"not 1"}, [&] { squeeze(x, 0); });
  expect_error("invalid-axis", {"1 margin"}, [&] { pad(x, {{1, 1}}); });
  expect_error("index-range", {"position 5"}, [&] { slice(x, {{0, 5}}); });
  expect_error("invalid-argument", {"step"}, [&] { slice(x, {{.step = 0}}); });
  expect_error("invalid-argument", {"strides"}, [&] { max_pool2d(images, 2, {.strides = 0}); });
  expect_error("invalid-argument", {"rate"}, [&] { dropout(x, 1); });
  expect_error("dtype-mismatch", {"bool"}, [&] { where(x, x, x); });
  expect_error("dtype-mismatch", {"integers"}, [&] { gather(x, x); });
  expect_error("input-shape", {"expand_dims"}, [&] { max_pool2d(ones({4, 4, 3}), 2); });
  expect_error("image-too-small", {"5x5"}, [&] { average_pool2d(images, 5); });
  expect_error("index-range", {"-1"}, [&] { one_hot(Tensor({-1}, {1}), 3).to_vector(); });
  expect_error("index-range", {"0..2"},
               [&] { softmax_cross_entropy(x, Tensor({0, 3}, {2})).to_vector(); });
  expect_error("out-of-memory", {"4.0 PiB"}, [&] { zeros({1LL << 50}).to_vector(); });
}

void subtract_vector_from_column() { ones({4, 1}) - ones({4}); }

TEST(Warnings, AreGivenOnceForEachLine) {
  const std::vector<Diagnostic> warnings = warnings_of([] {
    subtract_vector_from_column();
    subtract_vector_from_column();
    ones({4, 1}) - ones({1, 4});
    ones({4, 1}) - ones({5});
  });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]),
              HasSubstr("warning[outer-broadcast]: (4, 1) with (4) broadcasts to (4, 4)"));
}

TEST(Warnings, CanBeSilencedOrMadeFatal) {
  set_warning_action("outer-broadcast", WarningAction::silence);
  EXPECT_TRUE(warnings_of(subtract_vector_from_column).empty());
  set_warning_action("outer-broadcast", WarningAction::make_fatal);
  expect_error("outer-broadcast", {"error["}, subtract_vector_from_column);
  set_warning_action("outer-broadcast", WarningAction::report);
}

}  // namespace
}  // namespace candor::test
