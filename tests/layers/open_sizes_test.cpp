#include "support/layer_examples.h"
#include "support/open_models.h"
#include "support/support.h"

namespace candor::test {
namespace {

const Shape any_image{Shape::any, Shape::any, 3};

TEST(OpenLayers, EachComputesWhatItDoesAtAFixedSizeAfterLoading) {
  const TemporaryFolder folder;
  Dice dice(1);
  for (const LayerExample& example : layer_examples()) {
    SCOPED_TRACE(example.kind);
    const WarningActionScope unadapted("not-adapted");
    const bool takes_ids = example.kind == "Embedding" || example.kind == "CategoryEncoding" ||
                           example.kind == "IntegerLookup";
    const Shape open = takes_ids ? Shape{Shape::any} : opened(example.input);
    Tensors inputs;
    for (int i = 0; i < example.inputs; ++i) inputs.push_back(Input(open));
    Model(inputs, example.layer(inputs)).save(folder.path() / "model.safetensors");
    const Model loaded = load_model(folder.path() / "model.safetensors");
    for (const int more : {0, 3}) {
      Shape shape = example.input;
      for (int axis = 0; axis < open.rank(); ++axis) {
        if (open[axis] == Shape::any) shape[axis] += more;
      }
      shape = shape.inserted(0, 2);
      Tensors x;
      for (int i = 0; i < example.inputs; ++i) {
        x.push_back(takes_ids ? dice.labels(shape, 3) : dice.tensor(shape));
      }
      expect_close(loaded(x, inference)[0], example.layer(x, inference)[0], 0);
    }
  }
}

TEST(OpenLayers, OneThatNeedsAFixedSizeSaysWhereTheOpenOneCameFrom) {
  expect_error("input-shape", {"(batch, any)", "flatten", "GlobalAveragePool2D"},
               [] { Sequential{Input(any_image), Conv2D(2, 3), Flatten(), Dense(1)}; });
  const Tensor channels = Input({4, 4, Shape::any});
  for (const Layer& layer : std::vector<Layer>{
           Conv2D(4, 3, {.groups = 2}), DepthwiseConv2D(3), Conv2DTranspose(2, 2), BatchNorm(),
           LayerNorm({.center = false, .scale = false}), Normalization({{1}, {1}})}) {
    expect_error("input-shape", {"(batch, 4, 4, any)", "a fixed size"}, [&] { layer(channels); });
  }
}

TEST(OpenLayers, AnOpenSizeIsNoOption) {
  const Tensor x = Input(any_image);
  const std::int64_t height = x.shape()[1];
  expect_error("invalid-argument", {"an open size"}, [&] { MaxPool2D{height}; });
  const auto refuses = [&](const std::string& option, const Layer& layer) {
    expect_error("needs-a-layer", {option, "open size"}, [&] { Model(x, layer(x)); });
  };
  refuses("padding", ZeroPadding2D(height));
  refuses("cropping", Cropping2D(height / 4));
  refuses("target_shape", Reshape({height, -1}));
  refuses("scale", Rescaling(1.0 / static_cast<double>(height)));
  refuses("num_tokens", CategoryEncoding(height));
}

TEST(OpenLayers, AMismatchNamesNoReservedNumber) {
  const Tensor x = Input(any_image);
  const std::string text =
      to_string(errors_of([&] { Add()({Conv2D(4, 3)(MaxPool2D()(x)), Conv2D(5, 3)(x)}); }).at(0));
  EXPECT_THAT(text, HasSubstr("(batch, any, any, 5)"));
  EXPECT_THAT(text, Not(HasSubstr("height")));
  EXPECT_THAT(text, Not(has_pattern("[0-9]{8}")));
}

TEST(OpenLayers, RealSizesAreCheckedAtEachCall) {
  const Model unet = small_unet(any_image);
  EXPECT_EQ(unet.predict(zeros({1, 8, 12, 3}))[0].shape(), (Shape{1, 8, 12, 2}));
  expect_error("shape-mismatch", {"rounds 5 down to 2", "a multiple of 4, such as 8x12 or 12x12"},
               [&] { unet.predict(zeros({1, 10, 12, 3})); });
  expect_error("image-too-small", {"at least 4x4"}, [&] { unet.predict(zeros({1, 2, 2, 3})); });
  expect_error("input-shape", {"(batch, any, any, 3)", "channels-first"},
               [&] { unet.predict(zeros({1, 3, 8, 8})); });
  const Sequential cropped{Input(any_image), Cropping2D(2), Reshape({-1, 6})};
  expect_error("image-too-small", {"height 4"}, [&] { cropped(zeros({1, 4, 9, 3})); });
  expect_error("element-count", {"(1, 1, 3)"}, [&] { cropped(zeros({1, 5, 5, 3})); });
}

TEST(OpenLayers, ASequenceOfOneStepKeepsItsAxis) {
  const Sequential model{Input({Shape::any}, {DType::int32}),
                         CategoryEncoding(3, {OutputMode::one_hot})};
  expect_close(model(Tensor({2, 0}, {2, 1})), Tensor({0., 0., 1., 1., 0., 0.}, {2, 1, 3}), 0);
}

}  // namespace
}  // namespace candor::test
