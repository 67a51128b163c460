#include "support/oracle.h"

namespace candor::test {
namespace {

class TrainOracle : public OracleTest {
 protected:
  static void check_loss(const std::string& cls,
                         const std::function<Loss(const OracleCase&)>& make) {
    for_each_case("losses", cls, [&](const OracleCase& c) {
      const Loss loss = make(c);
      c.expect("loss", loss(c["y_true"], c["y_pred"]));
      c.expect("per_example", loss.per_example(c["y_true"], c["y_pred"]));
      c.expect("y_pred_grad", grad(loss(c["y_true"], c["y_pred"]), c["y_pred"]));
      c.expect("weighted_loss", loss(c["y_true"], c["y_pred"], c["sample_weight"]));
    });
  }

  static void check_metric(const std::string& cls, const Metric& metric) {
    for_each_case("metrics", cls, [&](const OracleCase& c) {
      metric.reset_state();
      for (const std::string batch : {"0", "1", "2"}) {
        metric.update_state(c["y_true." + batch], c["y_pred." + batch]);
        c.expect("result." + batch, Tensor(metric.result()));
      }
    });
  }

  static void check_model(const std::string& name, const Model& model,
                          const CompileOptions& options) {
    const OracleCase c(shared() / "oracle/models" / (name + ".safetensors"));
    const std::vector<Variable> weights = model.variables();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      weights[i].assign(c["weight." + std::to_string(i) + "." + weights[i].name()]);
    }
    model.compile(options);
    c.expect_run(model);
  }
};

CrossentropyOptions options_of(const OracleCase& c) {
  return {.from_logits = c.flag("from_logits", false),
          .label_smoothing = c.number("label_smoothing", 0)};
}

TEST_F(TrainOracle, Losses) {
  check_loss("MeanSquaredError", [](const OracleCase&) { return MeanSquaredError(); });
  check_loss("MeanAbsoluteError", [](const OracleCase&) { return MeanAbsoluteError(); });
  check_loss("Huber", [](const OracleCase& c) { return Huber({c.number("delta", 1)}); });
  check_loss("KLDivergence", [](const OracleCase&) { return KLDivergence(); });
  check_loss("BinaryCrossentropy",
             [](const OracleCase& c) { return BinaryCrossentropy(options_of(c)); });
  check_loss("CategoricalCrossentropy",
             [](const OracleCase& c) { return CategoricalCrossentropy(options_of(c)); });
  check_loss("SparseCategoricalCrossentropy", [](const OracleCase& c) {
    return SparseCategoricalCrossentropy({options_of(c).from_logits});
  });
}

TEST_F(TrainOracle, Metrics) {
  check_metric("BinaryAccuracy", BinaryAccuracy());
  check_metric("CategoricalAccuracy", CategoricalAccuracy());
  check_metric("CategoricalAccuracy", "accuracy");
  check_metric("SparseCategoricalAccuracy", SparseCategoricalAccuracy());
  check_metric("SparseCategoricalAccuracy", "accuracy");
  check_metric("MeanAbsoluteError", "mae");
  check_metric("RootMeanSquaredError", RootMeanSquaredError());
  check_metric("SparseTopKCategoricalAccuracy", SparseTopKCategoricalAccuracy({2}));
  check_metric("Precision", Precision());
  check_metric("Recall", Recall());
  check_metric("AUC", AUC());
}

TEST_F(TrainOracle, Mlp) {
  const Sequential model{Input({8}), Dense(32, {.activation = "relu"}),
                         Dense(10, {.activation = "softmax"})};
  check_model(
      "mlp", model,
      {.optimizer = Adadelta({.learning_rate = 1}), .loss = "sparse_categorical_crossentropy"});
}

TEST_F(TrainOracle, Convnet) {
  const Sequential model{
      Input({12, 12, 3}), Conv2D(8, 3, {.padding = Padding::same, .use_bias = false}),
      BatchNorm(),        ReLU(),
      MaxPool2D(),        Conv2D(16, 3, {.activation = "relu"}),
      Flatten(),          Dense(5, {.activation = "softmax"})};
  check_model("convnet", model, {.optimizer = Adam(), .loss = "sparse_categorical_crossentropy"});
}

TEST_F(TrainOracle, Colorizer) {
  const auto conv = [](int filters, int strides, const char* activation) {
    return Conv2D(filters, 3,
                  {.strides = strides, .padding = Padding::same, .activation = activation});
  };
  const Sequential model{Input({10, 10, 1}), conv(8, 2, "relu"),  conv(16, 2, "relu"),
                         UpSampling2D(),     conv(16, 1, "relu"), UpSampling2D(),
                         conv(2, 1, "tanh"), Cropping2D(1)};
  check_model("colorizer", model, {.optimizer = "adam", .loss = "mse"});
}

TEST_F(TrainOracle, Residual) {
  const auto conv = [](int filters, int size, int strides) {
    return Conv2D(filters, size, {.strides = strides, .padding = Padding::same, .use_bias = false});
  };
  const auto norm = [] { return BatchNorm({.momentum = 0.9}); };
  const Tensor input = Input({8, 8, 3});
  const Tensor stem = ReLU()(norm()(conv(8, 3, 1)(input)));
  const Tensor body = conv(16, 3, 1)(ReLU()(norm()(conv(16, 3, 2)(stem))));
  const Tensor shortcut = conv(16, 1, 2)(stem);
  const Tensor joined = ReLU()(Add()({norm()(body), norm()(shortcut)}));
  const Model model(input, Dense(4, {.activation = "softmax"})(GlobalAveragePool2D()(joined)));
  check_model("residual", model,
              {.optimizer = SGD({.learning_rate = 0.05, .momentum = 0.9}),
               .loss = "categorical_crossentropy"});
}

}  // namespace
}  // namespace candor::test
