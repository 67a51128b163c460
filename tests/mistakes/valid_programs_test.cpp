#include <cmath>

#include "mistakes/diagnosis.h"

// Unusual programs that are right. Any warning fails a test, as does any error.

namespace candor::test {
namespace {

class Valid : public ::testing::Test {
 protected:
  static Model mlp(int units, const char* activation = "linear") {
    return Sequential{Dense(16, {.activation = "relu"}), Dense(units, {.activation = activation})};
  }

  /// Expects check to be silent too, and the loss to fall.
  template <class... Data>
  static void learns(const Model& model, CompileOptions compiled, FitOptions options,
                     const Data&... data) {
    compiled.optimizer = Adam({.learning_rate = 0.01});
    model.compile(compiled);
    options.epochs = options.initial_epoch + 8;
    options.verbose = 0;
    EXPECT_EQ(to_json(model.check(data..., options)), "[]");
    const std::vector<double> losses = model.fit(data..., options)["loss"];
    EXPECT_LT(losses.back(), losses.front());
  }

  static Model reader(const std::vector<Layer>& first) {
    Sequential model{Input({8, 8, 3})};
    for (const Layer& layer : first) model.add(layer);
    model.add(GlobalAveragePool2D());
    model.add(Dense(3, {.activation = "softmax"}));
    return model;
  }

  Batch data = table_of(3);
  Tensor x = data.x;
  Tensor y = data.y;
  Tensor pixels = cast((Dice(3).tensor({64, 8, 8, 3}) + 1) * 128, DType::uint8);
  CompileOptions sparse{.loss = sparse_crossentropy, .metrics = {"accuracy"}};
  CompileOptions categorical{.loss = "categorical_crossentropy", .metrics = {"accuracy"}};
  CompileOptions binary{.loss = "binary_crossentropy", .metrics = {"accuracy"}};
  CompileOptions mse{.loss = "mse"};
};

// Labels and losses.

TEST_F(Valid, SoftLabels) { learns(mlp(4, "softmax"), categorical, {}, x, softmax(3 * x)); }

TEST_F(Valid, SmoothedLabels) {
  learns(mlp(3, "softmax"), categorical, {}, x, one_hot(y, 3) * 0.9 + 0.1 / 3);
  learns(mlp(3, "softmax"), {.loss = CategoricalCrossentropy({.label_smoothing = 0.1})}, {}, x,
         one_hot(y, 3));
}

TEST_F(Valid, MultiLabelTargets) {
  learns(mlp(4, "sigmoid"), binary, {.validation_split = 0.25}, x, x > 0);
}

TEST_F(Valid, ASigmoidAutoencoder) {
  learns(mlp(4, "sigmoid"), binary, {}, x / 2 + 0.5, x / 2 + 0.5);
}

TEST_F(Valid, TwoClassesThroughASoftmaxAndBinaryCrossentropy) {
  learns(mlp(2, "softmax"), binary, {}, x, one_hot(cast(y > 0, DType::int32), 2));
}

TEST_F(Valid, LogSoftmaxAsLogits) {
  learns(mlp(3, "log_softmax"), {.loss = SparseCategoricalCrossentropy({.from_logits = true})}, {},
         x, y);
}

TEST_F(Valid, AnAverageOfSoftmaxes) {
  const Tensor in = Input({4});
  learns({in, (mlp(3, "softmax")(in) + mlp(3, "softmax")(in)) / 2}, sparse, {}, x, y);
}

TEST_F(Valid, MoreUnitsThanClasses) { learns(mlp(9, "softmax"), sparse, {}, x, y + 1); }

TEST_F(Valid, AClassToIgnore) {
  learns(mlp(3, "softmax"), {.loss = SparseCategoricalCrossentropy({.ignore_class = 255})},
         {.validation_split = 0.25}, x, where(arange(64) > 60, 255, y));
}

TEST_F(Valid, NaNTargetsThatALossMasks) {
  const auto masked = [](const Tensor& wanted, const Tensor& p) {
    return square(where(wanted == wanted, wanted, stop_gradient(p)) - p);
  };
  learns(mlp(4), {.loss = masked}, {}, x, where(x > 0.5, NAN, x));
}

TEST_F(Valid, ALossThatIsNegative) {
  const auto cosine = [](const Tensor& a, const Tensor& b) { return -100 * sum(a * b, -1); };
  learns(mlp(4), {.loss = cosine}, {}, x, x);
}

TEST_F(Valid, LargeTargets) {
  learns(mlp(1), mse, {.batch_size = 1, .shuffle = false}, x, (y + 1) * 1e5);
}

TEST_F(Valid, PositiveTargetsFromAReLU) { learns(mlp(4, "relu"), mse, {}, x, abs(x)); }

TEST_F(Valid, SoftmaxOverStepsOfOneScoreEach) {
  const Tensor in = Input({2, 2});
  const Tensor attention = Softmax(1)(Dense(1)(in));
  learns({in, Dense(1)(sum(in * attention, 1))}, mse, {}, reshape(x, {64, 2, 2}), y);
}

// Models.

TEST_F(Valid, AnOutputThatNoLossUses) {
  const Tensor in = Input({4});
  learns({in, {Dense(1)(in), Dense(4)(in)}}, {.loss = "mse", .loss_weights = {1, 0}}, {}, x,
         Tensors{y, x});
}

TEST_F(Valid, AHeadThatTheStepLeavesOut) {
  const Tensor in = Input({4});
  const Model model(in, {Dense(1)(in), Dense(4)(in)});
  const auto step = [](const Model& own, const Batch& rows, const Context& ctx) -> Results {
    const Tensor loss = MeanSquaredError()(rows.y, own(rows.x, ctx)[0]);
    own.optimizer().apply(grad(loss, own.trainable_variables()), ctx);
    return {{"loss", loss}};
  };
  learns(model, {.train_step = step}, {}, x, y);
}

TEST_F(Valid, FrozenLayers) {
  const Sequential base{Input({4}), Dense(8), BatchNorm({.momentum = 0.5})};
  learns(Sequential{base, Dense(1)}, mse, {}, x, y);
  base.set_trainable(false);
  learns(Sequential{base, Dense(3, {.activation = "softmax"})}, sparse, {}, x, y);
}

TEST_F(Valid, ANewOptimizerForFineTuning) {
  const Model model = mlp(1);
  learns(model, mse, {}, x, y);
  learns(model, mse, {.initial_epoch = 8}, x, y);
}

TEST_F(Valid, AStraightThroughEstimator) {
  const Lambda quantize([](const Tensor& h) { return h + stop_gradient(round(h) - h); });
  learns(Sequential{Dense(16), quantize, Dense(1)}, mse, {}, x, y);
}

TEST_F(Valid, AReLU6WrittenAsTwoReLUs) {
  const Lambda relu6([](const Tensor& h) { return relu(h) - relu(h - 6); });
  learns(Sequential{Dense(32), relu6, Dense(1)}, mse, {}, x, y);
}

TEST_F(Valid, ALastLayerThatStartsAtZero) {
  learns(Sequential{mlp(8), Dense(1, {.kernel_initializer = "zeros"})}, mse, {}, x, y);
}

TEST_F(Valid, AModelThatFillsInItsOwnNaNs) {
  const Model model =
      Sequential{Lambda([](const Tensor& v) { return where(v == v, v, 0); }), mlp(1)};
  const Tensor gappy = where(x > 0.8, NAN, x);
  learns(model, mse, {}, gappy, y);
  model.predict(gappy);
}

// Inputs.

TEST_F(Valid, RawPixelsIntoRescaling) {
  learns(reader({Rescaling(1.0 / 255), Conv2D(4, 3)}), sparse, {}, pixels, y);
}

TEST_F(Valid, RawPixelsIntoBatchNorm) {
  learns(reader({BatchNorm({.momentum = 0.5}), Conv2D(4, 3)}), sparse, {}, pixels, y);
  learns(reader({Conv2D(4, 3), BatchNorm({.momentum = 0.5})}), sparse, {}, pixels, y);
}

TEST_F(Valid, BatchNormOnOneImageAtATime) {
  learns(reader({Conv2D(4, 3), BatchNorm({.momentum = 0.9})}), sparse, {.batch_size = 1},
         pixels / 255, y);
}

TEST_F(Valid, WordNumbersIntoAnEmbedding) {
  learns(Sequential{Embedding(256, 4), Flatten(), Dense(3, {.activation = "softmax"})}, sparse, {},
         cast(reshape(pixels, {64, -1}), DType::int32), y);
}

TEST_F(Valid, ABlackImageAnOutlierAndATinyRowToPredict) {
  const Model model = mlp(1);
  learns(model, mse, {}, x, y);
  model.predict(zeros({100, 4}));
  model.predict(concat({x, full({1, 4}, 100)}));
  model.predict(slice(x, {{0, 1}}) / 1000);
}

TEST_F(Valid, TheIdentityOfOneFeature) {
  learns(mlp(1), mse, {}, slice(x, {{}, {0, 1}}), slice(x, {{}, {0, 1}}));
}

// Splits and streams.

TEST_F(Valid, ARareClassAbsentFromValidation) {
  learns(mlp(4, "softmax"), sparse, {.validation_split = 0.25}, x, where(arange(64) < 2, 3, y));
}

TEST_F(Valid, BalancedValidationForUnbalancedTraining) {
  const Batch rare = table_of(10, 200, 2);
  const Batch even = table_of(2, 200, 3);
  learns(mlp(1, "sigmoid"), binary, {.validation_data = even, .class_weight = {{1, 9}}}, rare.x,
         rare.y == 9);
}

TEST_F(Valid, ValidationOnTheTrainingData) { learns(mlp(1), mse, {.validation_data = data}, x, y); }

TEST_F(Valid, RowsThatRepeatByNature) {
  const Batch many = table_of(2, 200);
  learns(mlp(1), mse, {.validation_split = 0.2}, many.x > 0, sum(many.x > 0, 1));
}

TEST_F(Valid, ATimeSeriesWithItsTailHeldOut) {
  const Tensor time = expand_dims(arange(320) / 32.0, 1);
  learns(Sequential{Dense(1)}, mse, {.batch_size = 8, .validation_split = 0.2, .shuffle = false},
         time, time * 40);
}

TEST_F(Valid, AFreshSampleOfEachSplitInEveryEpoch) {
  const Dataset all(table_of(3, 200));
  learns(mlp(3, "softmax"), sparse, {.validation_data = all.skip(150).shuffle().take(40).batch(8)},
         all.take(150).shuffle().skip(20).batch(8));
}

TEST_F(Valid, AStreamOfUnknownLength) {
  const auto start = []() -> Generator {
    return [seed = 0U]() mutable {
      return ++seed > 5 ? std::nullopt
                        : std::optional(table_of(3, 4 * static_cast<int>(seed), seed));
    };
  };
  const Dataset stream = Dataset::from_generator(start, {.batch_size = 20});
  learns(mlp(3, "softmax"), sparse, {.validation_data = stream}, stream);
}

// Hand-written loops.

struct Gan : Module {
  Sequential generator = add("generator", Sequential{Input({4}), Dense(16), ReLU(), Dense(4)});
  Sequential critic = add("critic", Sequential{Input({4}), Dense(16), ReLU(), Dense(1)});
  Tensor call(const Tensor& z, const Context& ctx) override {
    return critic(generator(z, ctx), ctx);
  }
};

TEST_F(Valid, AGansTwoOptimizers) {
  for (const int critic_steps : {1, 5}) {
    const Gan gan;
    const Adam for_generator;
    const Adam for_critic;
    const BinaryCrossentropy loss({.from_logits = true});
    const auto judge_fakes = [&] { return gan.critic(gan.generator(random_normal({64, 4}))); };
    for (int step = 0; step < 20; ++step) {
      for (int turn = 0; turn < critic_steps; ++turn) {
        const Tensor total = loss(ones({64}), gan.critic(x)) + loss(zeros({64}), judge_fakes());
        for_critic.apply(grad(total, gan.critic.trainable_variables()));
      }
      for_generator.apply(
          grad(loss(ones({64}), judge_fakes()), gan.generator.trainable_variables()));
    }
    EXPECT_EQ(for_generator.iterations(), 20);
  }
}

TEST_F(Valid, DistillingATeacherThatIsNotFrozen) {
  const Model teacher = Sequential{mlp(8), Dropout(0.1), Dense(1)};
  learns(teacher, mse, {}, x, y);
  const Model student = mlp(1);
  const Adam optimizer;
  for (int step = 0; step < 201; ++step) {
    const Tensor loss = mean(square(student(x) - teacher(x, inference)));
    optimizer.apply(grad(loss, student.trainable_variables()));
  }
  EXPECT_EQ(optimizer.iterations(), 201);
}

TEST_F(Valid, InferenceWithNoStatedModeBetweenSteps) {
  const Sequential model{Input({4}), Dropout(0.1), Dense(1)};
  const SGD optimizer;
  for (int step = 0; step < 3; ++step) {
    const Tensor seen = model(x, Context());
    optimizer.apply(
        grad(mean(square(model(x, training) - stop_gradient(seen))), model.variables()));
  }
  EXPECT_EQ(optimizer.iterations(), 3);
}

}  // namespace
}  // namespace candor::test
