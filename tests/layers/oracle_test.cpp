#include "support/oracle.h"

namespace candor::test {
namespace {

class LayerOracle : public OracleTest {
 protected:
  static void check(const std::string& cls, const std::function<Layer(const OracleCase&)>& make) {
    for_each_case("layers", cls, [&](const OracleCase& c) { check_case(c, make(c)); });
  }

 private:
  static void check_case(const OracleCase& c, const Layer& layer) {
    Tensors inputs;
    Tensors stand_ins;
    while (c.has_tensor("input." + std::to_string(inputs.count()))) {
      const Tensor& input = c["input." + std::to_string(inputs.count())];
      inputs.push_back(input);
      stand_ins.push_back(Input(input.shape().without(0)));
    }
    EXPECT_EQ(layer(stand_ins).shape(), c["output"].shape().with(0, Shape::batch));
    for (const Variable& weight : layer.variables()) weight.assign(c["weight." + weight.name()]);

    const Tensor output = layer(inputs, Context().with_training(c.is_training()));
    c.expect("output", output);
    const Tensor loss = sum(output * c["output_grad"]);
    const Tensors input_gradients =
        inputs[0].dtype() == DType::float32 ? grad(loss, inputs) : Tensors();
    for (std::size_t i = 0; i < input_gradients.count(); ++i) {
      c.expect("input_grad." + std::to_string(i), input_gradients[i]);
    }
    for (const Variable& weight : layer.variables()) {
      const std::string gradient = "weight_grad." + weight.name();
      ASSERT_EQ(weight.trainable(), c.has_tensor(gradient)) << c.name() << ": " << gradient;
      if (weight.trainable()) c.expect(gradient, grad(loss, {weight})[0]);
    }
    end_step();
    for (const Variable& weight : layer.variables()) {
      const std::string after = "weight_after." + weight.name();
      c.expect(c.has_tensor(after) ? after : "weight." + weight.name(), weight);
    }
  }
};

Padding padding_of(const OracleCase& c) {
  if (c.text("padding", "valid") == "causal") return Padding::causal;
  return c.text("padding", "valid") == "same" ? Padding::same : Padding::valid;
}

Pool2DOptions pool_options(const OracleCase& c) {
  return {.strides = c.has("strides") ? OptionalSize2D(c.size("strides", 0)) : OptionalSize2D(),
          .padding = padding_of(c)};
}

Border border_of(const OracleCase& c, const std::string& key) {
  return {{c.integer(key + "/0/0"), c.integer(key + "/0/1")},
          {c.integer(key + "/1/0"), c.integer(key + "/1/1")}};
}

TEST_F(LayerOracle, Dense) {
  check("Dense", [](const OracleCase& c) {
    return Dense(c.integer("units"), {.activation = c.text("activation", "linear"),
                                      .use_bias = c.flag("use_bias", true)});
  });
}

TEST_F(LayerOracle, Conv2D) {
  check("Conv2D", [](const OracleCase& c) {
    return Conv2D(c.integer("filters"), c.size("kernel_size", 0),
                  {.strides = c.size("strides", 1),
                   .padding = padding_of(c),
                   .dilation_rate = c.size("dilation_rate", 1),
                   .activation = c.text("activation", "linear"),
                   .use_bias = c.flag("use_bias", true)});
  });
}

TEST_F(LayerOracle, OtherConvolutions) {
  check("Conv1D", [](const OracleCase& c) {
    return Conv1D(c.integer("filters"), c.integer("kernel_size"),
                  {c.integer("strides", 1), padding_of(c), c.integer("dilation_rate", 1)});
  });
  check("Conv2DTranspose", [](const OracleCase& c) {
    return Conv2DTranspose(c.integer("filters"), c.size("kernel_size", 0),
                           {c.size("strides", 1), padding_of(c)});
  });
  check("DepthwiseConv2D", [](const OracleCase& c) {
    return DepthwiseConv2D(c.size("kernel_size", 0),
                           {c.size("strides", 1), padding_of(c), c.integer("depth_multiplier", 1)});
  });
}

TEST_F(LayerOracle, EmbeddingAndLayerNormalization) {
  check("Embedding", [](const OracleCase& c) {
    return Embedding(c.integer("input_dim"), c.integer("output_dim"));
  });
  check("LayerNormalization", [](const OracleCase&) { return LayerNormalization(); });
}

TEST_F(LayerOracle, BatchNormalization) {
  check("BatchNormalization", [](const OracleCase& c) {
    BatchNormOptions options;
    options.momentum = c.number("momentum", options.momentum);
    options.epsilon = c.number("epsilon", options.epsilon);
    options.center = c.flag("center", options.center);
    options.scale = c.flag("scale", options.scale);
    options.trainable = c.flag("trainable", options.trainable);
    return BatchNorm(options);
  });
}

TEST_F(LayerOracle, Pooling) {
  check("MaxPooling2D",
        [](const OracleCase& c) { return MaxPool2D(c.size("pool_size", 2), pool_options(c)); });
  check("AveragePooling2D",
        [](const OracleCase& c) { return AveragePool2D(c.size("pool_size", 2), pool_options(c)); });
  check("GlobalMaxPooling2D", [](const OracleCase&) { return GlobalMaxPool2D(); });
  check("GlobalAveragePooling2D", [](const OracleCase&) { return GlobalAveragePool2D(); });
}

TEST_F(LayerOracle, Reshaping) {
  check("Flatten", [](const OracleCase&) { return Flatten(); });
  check("Reshape", [](const OracleCase& c) {
    return Reshape({c.integer("target_shape/0"), c.integer("target_shape/1")});
  });
  check("Cropping2D", [](const OracleCase& c) { return Cropping2D(border_of(c, "cropping")); });
  check("ZeroPadding2D",
        [](const OracleCase& c) { return ZeroPadding2D(border_of(c, "padding")); });
  check("UpSampling2D", [](const OracleCase& c) {
    const bool bilinear = c.text("interpolation", "nearest") == "bilinear";
    return UpSampling2D(c.size("size", 2),
                        {bilinear ? Interpolation::bilinear : Interpolation::nearest});
  });
  check("Rescaling",
        [](const OracleCase& c) { return Rescaling(c.number("scale", 1), c.number("offset", 0)); });
}

TEST_F(LayerOracle, Merging) {
  check("Add", [](const OracleCase&) { return Add(); });
  check("Multiply", [](const OracleCase&) { return Multiply(); });
  check("Concatenate", [](const OracleCase&) { return Concatenate(); });
}

}  // namespace
}  // namespace candor::test
