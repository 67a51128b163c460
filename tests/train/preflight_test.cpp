#include <cmath>

#include "storage/config_json.h"
#include "support/support.h"

namespace candor::test {
namespace {

class Preflight : public ::testing::Test {
 protected:
  static std::vector<std::string> kinds_of(const std::vector<Diagnostic>& findings) {
    std::vector<std::string> kinds;
    kinds.reserve(findings.size());
    for (const Diagnostic& finding : findings) {
      kinds.push_back((finding.severity == Severity::error ? "error " : "warning ") + finding.code);
    }
    return kinds;
  }

  Tensor x = Dice(1).tensor({64, 4});
  Tensor y = Dice(2).tensor({64}) * 9;
  Sequential model{Input({4}), Dense(1, {.activation = "sigmoid"})};
};

TEST_F(Preflight, ReturnsEveryFindingAndGivesNone) {
  model.compile({.loss = "mse", .metrics = {"accuracy"}});
  const FitOptions options{.callbacks = {EarlyStopping(), ReduceLROnPlateau({.mode = Mode::max})},
                           .steps_per_epoch = 9};
  const Tensor gappy = where(x > 0.9, NAN, x);
  const std::vector<Diagnostic> findings = model.check(gappy, y, options);
  EXPECT_THAT(kinds_of(findings), ElementsAre("error non-finite-data", "error metric-targets",
                                              "error data-exhausted", "error monitor-missing",
                                              "error monitor-missing", "warning output-range"));

  std::vector<Diagnostic> from_fit;
  const std::vector<Diagnostic> warnings =
      warnings_of([&] { from_fit = errors_of([&] { model.fit(gappy, y, options); }); });
  from_fit.insert(from_fit.end(), warnings.begin(), warnings.end());
  EXPECT_EQ(kinds_of(from_fit), kinds_of(findings));
  EXPECT_EQ(model.optimizer().iterations(), 0);
}

TEST_F(Preflight, ReturnsWhatStopsItEarlyToo) {
  EXPECT_THAT(kinds_of(model.check(x, y)), ElementsAre("error not-compiled"));
  model.compile({.loss = "mse"});
  EXPECT_THAT(kinds_of(model.check(x, ones({3}))), ElementsAre("error row-count"));
  EXPECT_THAT(kinds_of(model.check(Dataset(x, y))), ElementsAre("error batching"));
}

TEST_F(Preflight, ChangesNothingOfTheRunThatFollows) {
  const auto weights = [&](bool checks, const Strategy& strategy) {
    set_seed(5);
    const Model own = strategy.scope([] {
      return Sequential{Input({4}),
                        Dense(8),
                        BatchNorm({.momentum = 0.5}),
                        Dropout(0.2),
                        Dropout(0.2, {.seed = 1}),
                        Dense(1)};
    });
    const auto step = [](const Model& m, const Batch& rows, const Context& ctx) {
      Results results = m.measure(rows, m(rows.x, ctx), ctx);
      m.optimizer().apply(grad(results["loss"], m.trainable_variables()), ctx);
      return results;
    };
    own.compile({.optimizer = Adam(),
                 .loss = "mse",
                 .train_step = strategy.num_replicas() > 1 ? StepFunction(step) : nullptr});
    const Dataset batches = Dataset(x, y).shuffle().batch(16);
    if (checks) {
      EXPECT_THAT(own.check(batches), ElementsAre());
    }
    own.fit(batches, {.verbose = 0});
    return flat_weights(own);
  };
  for (const Strategy& strategy : {Strategy(), Strategy(MirroredStrategy(devices_under_test(2)))}) {
    EXPECT_EQ(weights(true, strategy), weights(false, strategy));
  }
}

TEST_F(Preflight, TriesTheUsersOwnSteps) {
  const auto step = [](const Model& own, const Batch& rows, const Context& ctx) -> Results {
    return {{"loss", square(own(rows.x, ctx))}};
  };
  model.compile({.train_step = step});
  EXPECT_THAT(kinds_of(model.check(x, y)), ElementsAre("error non-scalar-loss"));
  model.compile({.loss = "mse", .test_step = step});
  expect_error("non-scalar-loss", {}, [&] { model.fit(x, y > 0, {.validation_split = 0.5}); });
  EXPECT_EQ(model.optimizer().iterations(), 0);
}

TEST_F(Preflight, AnyCheckCanBeSilencedOrMadeFatal) {
  model.compile({.loss = "mse", .metrics = {"accuracy"}});
  const WarningActionScope silenced("metric-targets");
  {
    const WarningActionScope fatal("output-range", WarningAction::make_fatal);
    EXPECT_THAT(kinds_of(model.check(x, y)), ElementsAre("error output-range"));
    expect_error("output-range", {}, [&] { model.fit(x, y); });
  }
  const WarningActionScope also("output-range");
  model.fit(x, y, {.verbose = 0});
  EXPECT_EQ(model.optimizer().iterations(), 2);

  expect_error("unknown-name", {"did you mean 'raw-pixels'?"},
               [] { set_warning_action("raw-pixel", WarningAction::silence); });
}

TEST_F(Preflight, SilencingCannotPassWhatCannotRun) {
  model.compile({.loss = "mse"});
  const WarningActionScope shapes("target-shape");
  const WarningActionScope weights("assign-shape");
  EXPECT_THROW(model.fit(x, abs(x)), Error);
  const std::vector<float> before = flat_weights(model);
  EXPECT_THROW(model.set_weights({ones({4, 1}), ones({2})}), Error);
  EXPECT_EQ(flat_weights(model), before);
}

TEST(Report, IsJsonThatKeepsTextAsText) {
  const Diagnostic finding{"some-code", "a \"b\"\n</script>\xff", {"one", "two"},
                           "fix",       Severity::warning,        {"a.cpp", 7},
                           "fit()"};
  const Config parsed = detail::from_json(to_json({finding, Diagnostic()}));
  const Config& first = parsed.item(0);
  EXPECT_EQ(first["code"].text(), "some-code");
  EXPECT_EQ(first["severity"].text(), "warning");
  EXPECT_EQ(first["message"].text(), "a \"b\"\n</script>\uFFFD");
  EXPECT_EQ(first["facts"].item(1).text(), "two");
  EXPECT_EQ(first["fix"].text(), "fix");
  EXPECT_EQ(first["file"].text(), "a.cpp");
  EXPECT_EQ(first["line"].integer(), 7);
  EXPECT_EQ(first["context"].text(), "fit()");
  EXPECT_FALSE(parsed.item(1)["line"].defined());
}

}  // namespace
}  // namespace candor::test
