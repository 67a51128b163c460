#include "support/support.h"

// Broken programs as people wrote them, what each is told, and the same programs repaired.

namespace candor::test {
namespace {

std::vector<std::string> codes_of(const std::vector<Diagnostic>& diagnostics) {
  std::vector<std::string> codes;
  codes.reserve(diagnostics.size());
  for (const Diagnostic& diagnostic : diagnostics) codes.push_back(diagnostic.code);
  return codes;
}

class Colorizer : public ::testing::Test {
 protected:
  Colorizer() {
    const auto conv = [](int filters, int strides, const char* activation = "relu",
                         Location where = Location::current()) {
      return Conv2D(filters, 3,
                    {.strides = strides, .padding = Padding::same, .activation = activation},
                    where);
    };
    for (const Layer& layer : {conv(8, 2), conv(8, 1), conv(16, 1), conv(16, 2), conv(32, 1)}) {
      model.add(layer);
    }
    rounding_line = __LINE__ + 1;
    model.add(conv(32, 2));
    for (const Layer& layer : {conv(32, 1), conv(16, 1), conv(2, 1, "tanh")}) {
      model.add(UpSampling2D());
      model.add(layer);
    }
  }

  Sequential model{Input({100, 100, 1})};
  int rounding_line = 0;
  Tensor grey = Dice(1).tensor({4, 100, 100, 1});
  Tensor colours = concat({grey, -grey}, 3) / 2;
};

TEST_F(Colorizer, IsToldOfEveryMistakeInOneReport) {
  model.compile({.optimizer = Adam(), .loss = "binary_crossentropy", .metrics = {"accuracy"}});
  const std::vector<float> before = flat_weights(model);
  const FitOptions options{
      .batch_size = 2, .validation_data = {grey, colours}, .steps_per_epoch = 20};
  const int line = __LINE__ + 1;
  const std::vector<Diagnostic> errors = errors_of([&] { model.fit(grey, colours, options); });

  ASSERT_THAT(codes_of(errors), ElementsAre("target-shape", "loss-activation", "target-range",
                                            "metric-targets", "data-exhausted"));
  EXPECT_EQ(errors[0].message,
            "the model returns (batch, 104, 104, 2) but the targets are (batch, 100, 100, 2)");
  const std::string rounder =
      "'conv2d_5' (failure_cases_test.cpp:" + std::to_string(rounding_line) + ")";
  EXPECT_EQ(errors[0].facts.front(),
            "height and width go 100 -> 50 -> 25 -> 13 -> 26 -> 52 -> 104; " + rounder +
                " rounds 25 up to 13");
  EXPECT_THAT(errors[0].facts, testing::Contains("  (batch, 13, 13, 32)    " + rounder));
  EXPECT_THAT(
      errors[0].fix,
      testing::StartsWith(
          "end the model with Cropping2D(2), or use images whose sides are a multiple of 8"));
  EXPECT_THAT(errors[1].message, HasSubstr("'conv2d_8'"));
  EXPECT_THAT(errors[1].message, HasSubstr("tanh"));
  EXPECT_THAT(to_string(errors[2]), HasSubstr("from -0.5 to 0.5"));
  EXPECT_THAT(errors[3].message, HasSubstr("accuracy means nothing on continuous targets"));
  EXPECT_THAT(to_string(errors[4]), HasSubstr("2 batches"));
  for (const Diagnostic& error : errors) EXPECT_EQ(error.where.line, line);
  EXPECT_EQ(flat_weights(model), before);
}

TEST_F(Colorizer, IsToldOfDataThatYieldsNoBatch) {
  model.compile({.loss = "mse"});
  expect_error("data-exhausted", {"no batch", "drop_remainder"},
               [&] { model.fit(Dataset(grey, colours).batch(32, {.drop_remainder = true})); });
}

TEST_F(Colorizer, TrainsOnceRepaired) {
  model.add(Cropping2D(2));
  model.compile({.loss = "mse", .metrics = {"mae"}});
  const History history = model.fit(grey, colours * 0 + 0.3, {.epochs = 6, .verbose = 0});
  EXPECT_LT(history["loss"].back(), history["loss"].front() * 0.9);
}

struct Classifier : Module {
  Dense hidden = add("hidden", Dense(32, {.activation = "relu"}));
  Dense out = add("out", Dense(10));
  Tensor call(const Tensor& x, const Context& ctx) override { return out(hidden(x, ctx), ctx); }
};

class Subclass : public ::testing::Test {
 protected:
  Model model{Classifier()};
  Tensor x = Dice(1).tensor({512, 8});
  Tensor y = argmax(x);
  FitOptions options{.batch_size = 64, .epochs = 8, .verbose = 0, .validation_split = 0.2};
};

TEST_F(Subclass, IsToldOfItsLabelsAndItsRawScores) {
  model.compile(
      {.optimizer = Adadelta(), .loss = "categorical_crossentropy", .metrics = {"accuracy"}});
  const int line = __LINE__ + 1;
  const std::vector<Diagnostic> errors = errors_of([&] { model.fit(x, y, options); });
  ASSERT_THAT(codes_of(errors), ElementsAre("label-encoding", "loss-activation"));
  for (const char* fact : {"integer labels", "(batch, 10)", "sparse_categorical_crossentropy",
                           "to_categorical(y, 10)"}) {
    EXPECT_THAT(to_string(errors[0]), HasSubstr(fact));
  }
  EXPECT_THAT(errors[1].message, HasSubstr("'out' (failure_cases_test.cpp:"));
  EXPECT_THAT(errors[1].fix, ::testing::AllOf(HasSubstr("softmax"), HasSubstr("from_logits")));
  for (const Diagnostic& error : errors) EXPECT_EQ(error.where.line, line);
  EXPECT_EQ(model.optimizer().iterations(), 0);
}

TEST_F(Subclass, IsToldHowToGiveAModelItsShape) {
  expect_error("not-built", {"Input", "build"}, [&] { model.summary(); });
  model.build({8});
  EXPECT_THAT(output_of([&] { model.summary(); }), HasSubstr("618 parameters"));

  const Sequential shapeless{Conv2D(4, 3)};
  expect_error("not-built", {"Input"}, [&] { shapeless.summary(); });
  shapeless.predict(ones({1, 5, 5, 2}));
  EXPECT_THAT(output_of([&] { shapeless.summary(); }), HasSubstr("(batch, 3, 3, 4)"));
}

TEST_F(Subclass, TrainsOnceRepaired) {
  model.compile({.optimizer = Adam({.learning_rate = 0.02}),
                 .loss = SparseCategoricalCrossentropy({.from_logits = true}),
                 .metrics = {"accuracy"}});
  EXPECT_GT(model.fit(x, y, options)["val_accuracy"].back(), 0.7);
}

}  // namespace
}  // namespace candor::test
