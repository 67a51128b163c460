#include "support/support.h"

namespace candor::test {
namespace {

Model small_convnet() {
  return Sequential{Input({6, 6, 3}),
                    Conv2D(70, 3, {.strides = 2, .use_bias = false}),
                    BatchNorm({.momentum = 0.5}),
                    Activation("relu6"),
                    DepthwiseConv2D(2),
                    Flatten(),
                    Dropout(0.5),
                    Dense(3, {.activation = "softmax"})};
}

void expect_same_prediction(Predictor& predictor, const Model& model, const Tensor& x) {
  const std::vector<float> expected = model(x, inference)[0].to_vector();
  EXPECT_THAT(predictor(x.to_vector()), testing::Pointwise(testing::FloatNear(1e-6), expected));
}

TEST(Predictor, GivesWhatTheModelGivesAsItsWeightsChange) {
  Dice dice(1);
  const Model model = small_convnet();
  const std::vector<Tensor> first_weights = model.get_weights();
  Predictor predictor(model, zeros({2, 6, 6, 3}));
  EXPECT_EQ(predictor.output_shape(), (Shape{2, 3}));
  const SGD optimizer({.learning_rate = 0.5});
  for (int round = 0; round < 4; ++round) {
    // Often enough for the weights to be packed and kept.
    for (int call = 0; call < 3; ++call) {
      expect_same_prediction(predictor, model, dice.tensor({2, 6, 6, 3}));
    }
    end_step();
    if (round == 2) {
      model.set_weights(first_weights);
    } else {
      const Tensor loss = mean(square(model(dice.tensor({8, 6, 6, 3}), training)));
      optimizer.apply(grad(loss, model.trainable_variables()));
    }
  }
}

TEST(Predictor, TakesSeveralInputsOfAnyDtypeAndOutlivesItsModel) {
  Predictor predictor = [] {
    const Tensor ids = Input({2}, {.dtype = DType::int32});
    const Tensor factor = Input({1});
    const Tensor rows = Embedding(4, 1, {.embeddings_initializer = "ones"})(ids);
    const Model model({ids, factor}, {sum(rows, 1) * factor, ids + 1});
    return Predictor(model, {zeros({1, 2}, DType::int32), ones({1, 1})});
  }();
  predictor.input<int>(0)[1] = 3;
  predictor.input(1)[0] = 5;
  predictor.run();
  EXPECT_THAT(predictor.output(0), ElementsAre(10));
  EXPECT_THAT(predictor.output<int>(1), ElementsAre(1, 4));

  predictor.input<int>(0)[1] = 4;
  expect_error("index-range", {"4 at position 1"}, [&] { predictor.run(); });
  predictor.input<int>(0)[1] = 0;
  predictor.run();
  EXPECT_THAT(predictor.output<int>(1), ElementsAre(1, 1));
  expect_error("dtype-mismatch", {"input 0 is int32"}, [&] { predictor.input(0); });
  expect_error("index-range", {"2 outputs"}, [&] { predictor.output(2); });
  expect_error("input-count", {"2 inputs"}, [&] { predictor(std::array{1.0F}); });
}

TEST(Predictor, LeavesAnOldValueOfAWeightAsItWas) {
  const Variable weight(ones({1}));
  const Tensor anchor = weight.value();
  weight.assign(full({1}, 3));
  const Sequential model{Lambda([=](const Tensor& in) { return in * (weight - anchor); })};
  Predictor predictor(model, ones({1, 1}));
  EXPECT_THAT(predictor(std::array{2.0F}), ElementsAre(4));
  weight.assign(full({1}, 6));
  EXPECT_THAT(predictor(std::array{2.0F}), ElementsAre(10));
}

TEST(Predictor, RefusesWhatItCouldNotRepeat) {
  const Tensor x = ones({1, 2});
  struct Branching : Module {
    Tensor call(const Tensor& in, const Context& /*ctx*/) override {
      return sum(in).item() > 0 ? in : -in;
    }
  };
  expect_error("not-repeatable", {"reads values"}, [&] { Predictor(Sequential{Branching()}, x); });
  const Sequential noisy{Lambda([](const Tensor& in) { return in + random_normal(in.shape()); })};
  expect_error("not-repeatable", {"draws random numbers"}, [&] { Predictor(noisy, x); });
  const Variable weight(ones({2}));
  const Sequential peeking{Lambda([weight](const Tensor& in) {
    const Tensor scale = exp(weight);
    return max(scale).item() > 0 ? in * scale : in;
  })};
  expect_error("not-repeatable", {"reads the result of exp"}, [&] { Predictor(peeking, x); });
  const Sequential stateful{LSTM(2, {.stateful = true})};
  expect_error("not-repeatable", {"state"}, [&] { Predictor(stateful, ones({1, 3, 2})); });
  Predictor predictor(Sequential{Dense(1)}, x);
  expect_error("shape-mismatch", {"(1, 2)", "3 were given"},
               [&] { predictor(std::array<float, 3>{}); });
}

}  // namespace
}  // namespace candor::test
