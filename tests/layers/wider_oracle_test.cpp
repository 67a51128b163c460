#include <set>

#include "support/oracle.h"

namespace candor::test {
namespace {

using MakeForCase = std::function<Layer(const OracleCase&)>;

Size3D volume_size(const OracleCase& c, const std::string& key, std::int64_t otherwise) {
  const Size2D front = c.size(key, otherwise);
  return {front.height, front.width, c.integer(key + "/2", front.width)};
}

MakeForCase always(const Layer& layer) {
  return [=](const OracleCase&) { return layer; };
}

/// By Keras's class. A class with one case has that case's options written out.
std::map<std::string, MakeForCase> wider_layers() {
  constexpr Padding same = Padding::same;
  return {
      {"Activation", [](const OracleCase& c) { return Activation(c.text("activation", "")); }},
      {"AdaptiveAveragePooling2D", always(AdaptiveAveragePool2D({3, 4}))},
      {"Average", always(Average())},
      {"AveragePooling3D", always(AveragePool3D(2, {.padding = same}))},
      {"Conv1DTranspose", always(Conv1DTranspose(2, 4, {2, same}))},
      {"Conv3D",
       [](const OracleCase& c) {
         return Conv3D(4, volume_size(c, "kernel_size", 0),
                       {volume_size(c, "strides", 1), Padding::same});
       }},
      {"Conv3DTranspose", always(Conv3DTranspose(2, 3, {2, same}))},
      {"ConvLSTM2D", always(ConvLSTM2D(2, 3, {.padding = same, .return_sequences = true}))},
      {"Cropping1D", always(Cropping1D({1, 2}))},
      {"Cropping3D", always(Cropping3D())},
      {"DepthwiseConv1D", always(DepthwiseConv1D(3, {.padding = same, .dilation_rate = 2}))},
      {"Dot",
       [](const OracleCase& c) {
         return c.flag("normalize", false) ? Dot(1, {.normalize = true}) : Dot({1, 1});
       }},
      {"GlobalAveragePooling3D", always(GlobalAveragePool3D({.keepdims = true}))},
      {"GlobalMaxPooling3D", always(GlobalMaxPool3D({.keepdims = true}))},
      {"GroupNormalization", [](const OracleCase& c) { return GroupNorm(c.integer("groups")); }},
      {"Identity", always(Identity())},
      {"LayerNormalization", always(LayerNorm({.axis = {1, 2}}))},
      {"MaxPooling3D", always(MaxPool3D(2, {.padding = same}))},
      {"Maximum", always(Maximum())},
      {"Minimum", always(Minimum())},
      {"PReLU", always(PReLU({.shared_axes = {1, 2}}))},
      {"Permute", always(Permute({3, 1, 2}))},
      {"ReLU", always(ReLU({.max_value = 2, .negative_slope = 0.1, .threshold = 0.5}))},
      {"SeparableConv1D", always(SeparableConv1D(4, 3))},
      {"SeparableConv2D",
       always(SeparableConv2D(4, 3, {.strides = 2, .padding = same, .depth_multiplier = 2}))},
      {"Subtract", always(Subtract())},
      {"UnitNormalization", always(UnitNormalization())},
      {"UpSampling1D", always(UpSampling1D())},
      {"UpSampling3D", always(UpSampling3D({1, 2, 3}))},
      {"ZeroPadding1D", always(ZeroPadding1D({1, 2}))},
      {"ZeroPadding3D", always(ZeroPadding3D())},
  };
}

class WiderLayerOracle : public OracleTest {};

TEST_F(WiderLayerOracle, EachMatchesKeras) {
  for (const auto& entry : wider_layers()) {
    for_each_wider_case("layers", entry.first,
                        [&](const OracleCase& c) { c.expect_layer(entry.second(c)); });
  }
}

TEST_F(WiderLayerOracle, NoClassIsLeftOut) {
  // These are with the tests of attention, images, masks and recurrent layers.
  std::set<std::string> covered{"AdditiveAttention",
                                "Attention",
                                "AveragePooling1D",
                                "BatchNormalization",
                                "Bidirectional",
                                "CenterCrop",
                                "EinsumDense",
                                "GRU",
                                "GlobalAveragePooling1D",
                                "GlobalMaxPooling1D",
                                "GroupQueryAttention",
                                "LSTM",
                                "MaxPooling1D",
                                "MultiHeadAttention",
                                "RMSNormalization",
                                "RepeatVector",
                                "Resizing",
                                "SimpleRNN",
                                "Softmax",
                                "TimeDistributed",
                                "UpSampling2D"};
  for (const auto& entry : wider_layers()) covered.insert(entry.first);
  for (const auto& file : std::filesystem::directory_iterator(shared() / "oracle-wider/layers")) {
    const std::string name = file.path().stem().string();
    EXPECT_TRUE(covered.contains(name.substr(0, name.rfind('-')))) << name << " has no test";
  }
}

TEST(WiderLayers, AMergeKeepsTheBatchAxesTogether) {
  expect_values(Add()({Tensor({10, 20}, {2, 1}), Tensor({1, 2, 3, 4}, {2, 2, 1})}),
                {11, 12, 23, 24});
}

TEST(WiderLayers, ReLUTakesALayersPlainOptions) {
  EXPECT_EQ(ReLU(LayerOptions{"first"}).name(), "first");
  EXPECT_EQ(ReLU({"second"}).name(), "second");
  EXPECT_EQ(ReLU({.name = "third"}).name(), "third");
}

TEST(WiderLayers, RescalingTakesANumberForEachChannel) {
  expect_values(Rescaling({2, 3}, {1})(Tensor({1, 2, 3, 4}, {2, 2})), {3, 7, 7, 13});
}

TEST(WiderLayers, PaddingChangesNoRealStep) {
  const auto check = [](const Layer& layer, const Shape& step) {
    SCOPED_TRACE(layer.name());
    const Tensor x = Dice(1).tensor(step.inserted(0, 5).inserted(0, 1));
    const Tensor y = layer(with_mask(x, Tensor({1, 1, 1, 0, 0}, {1, 5}) > 0));
    const Tensor alone = layer(slice(x, {{}, {0, 3}}));
    const std::int64_t real = alone.shape()[1];
    EXPECT_EQ(sum(mask_of(y)).item<int>(), real);
    expect_close(slice(without_mask(y), {{}, {0, real}}), alone);
  };
  for (const Layer& layer : std::vector<Layer>{
           GroupNorm(2), DepthwiseConv1D(3, {.padding = Padding::same}), SeparableConv1D(2, 2),
           PReLU({.alpha_initializer = Ones(), .shared_axes = {1}}), UnitNormalization(),
           Activation("glu"), Discretization({.bin_boundaries = {0}})}) {
    check(layer, {4});
  }
  check(Bidirectional(ConvLSTM2D(2, 2, {.strides = 2, .return_sequences = true})), {4, 4, 1});
}

TEST(WiderLayers, AConvLSTMGoesOnFromItsStates) {
  const ConvLSTM2D layer(2, 2, {.return_state = true});
  const Tensor x = Dice(1).tensor({2, 3, 4, 4, 1});
  const Tensors first = layer(slice(x, {{}, {0, 1}}));
  expect_close(layer({slice(x, {{}, {1, 3}}), first[1], first[2]})[2], layer(x)[2]);
}

TEST(WiderLayers, MistakesAreNamed) {
  const Tensor image = Input({4, 5, 3});
  expect_error("input-shape", {"volumes"}, [&] { Conv3D(2, 3)(image); });
  expect_error("input-shape", {"sequences"}, [&] { Cropping1D()(image); });
  expect_error("image-too-small", {"length 3"}, [] { Cropping1D({1, 2})(Input({3, 1})); });
  expect_error("input-shape", {"time, height"}, [&] { ConvLSTM2D(2, 3)(image); });
  expect_error("invalid-axis", {"{0, 1}", "count from 1"}, [] { Permute({0, 1}); });
  expect_error("input-shape", {"{2, 1}"}, [&] { Permute({2, 1})(image); });
  expect_error("invalid-argument", {"groups", "3 channels"}, [&] { GroupNorm()(image); });
  expect_error("invalid-axis", {"batch"}, [&] { LayerNorm({.axis = {0, 1}})(image); });
  expect_error("input-shape", {"shared_axes"}, [] { PReLU()(Input({Shape::any, 2})); });
  expect_error("input-count", {"two inputs"}, [&] { Subtract()({image, image, image}); });
  expect_error("shape-mismatch", {"axis 1", "axis 2"}, [&] { Dot({1, 2})({image, image}); });
  expect_error("input-shape", {"glu"}, [&] { Activation("glu")(image); });
  expect_error("input-shape", {"2 channels"}, [&] { Rescaling({1, 2}, {0})(image); });
  expect_error("invalid-argument", {"causal"},
               [] { SeparableConv1D(2, 3, {.padding = Padding::causal}); });
  expect_error("shape-mismatch", {"noise_shape"},
               [&] { Dropout(0.5, {.noise_shape = {2, 2}})(image); });
  expect_error("invalid-argument", {"no kernel"}, [&] {
    const SpectralNormalization layer{ReLU()};
    layer(image);
  });
}

}  // namespace
}  // namespace candor::test
