#include <cmath>

#include "support/support.h"
#include "tensor_file.h"

namespace candor::test {
namespace {

class Plots : public ::testing::Test {
 protected:
  std::string written() const { return detail::read_whole_file(path); }

  TemporaryFolder folder;
  std::string path = folder.path() / "plot";
  std::string name = "=\"a\\\" <b>&\x01\xff";
};

TEST_F(Plots, CurvesShareAChartWithTheirValidationAndSkipWhatIsNotFinite) {
  const History history{{"loss", {4, NAN, 0}}, {"val_loss", {2, 2, 2}}, {name, {0, 0, 0}}};
  history.plot(path);
  // The chart runs from (70, 50) to (420, 260).
  EXPECT_THAT(written(), HasSubstr(R"(d="M70.0 50.0M420.0 260.0")"));
  EXPECT_THAT(written(), HasSubstr(R"(d="M70.0 155.0L245.0 155.0L420.0 155.0")"));
  EXPECT_THAT(written(), HasSubstr(">=\"a\\\" &lt;b&gt;&amp; \uFFFD</text>"));
  EXPECT_THAT(written(), Not(HasSubstr("nan")));
  expect_error("invalid-argument", {"no epochs"}, [&] { History().plot(path); });
}

TEST_F(Plots, AModelIsItsLayersAndTheOpsBetweenThem) {
  const Tensor input = Input({4});
  plot_model(Model(input, Dense(4, {.name = name})(input) + input), path);
  EXPECT_THAT(
      written(),
      HasSubstr("n1 [label=\"=\\\"a\\\\\\\" &lt;b&gt;&amp; \uFFFD\\nDense, 20 parameters\""));
  for (const char* edge :
       {"n0 -> n1", "n1 -> n2", "n0 -> n2", "n2 -> n3 [label=\" (batch, 4)\"]"}) {
    EXPECT_THAT(written(), HasSubstr(edge));
  }
}

TEST_F(Plots, ConfusionCountsTrueClassesByRow) {
  const Tensor labels({0, 0, 1, 1, 1}, {5});
  const Tensor counts = confusion_matrix(labels, one_hot(Tensor({0, 1, 1, 1, 1}, {5}), 2), 2);
  expect_values(counts, {1, 1, 0, 3});
  plot_confusion_matrix(counts, path, {name, "b"});
  EXPECT_THAT(written(), HasSubstr("&lt;b&gt;"));
  expect_error("index-range", {"predictions", "0.5"},
               [&] { confusion_matrix(labels, full({5, 1}, 0.5), 2); });
  expect_error("row-count", {"5 labels", "4 predictions"},
               [&] { confusion_matrix(labels, zeros({4}), 2); });
  expect_error("invalid-argument", {"1 name"}, [&] { plot_confusion_matrix(counts, path, {"a"}); });
}

}  // namespace
}  // namespace candor::test
