#include "support/open_models.h"

#include <sstream>

#include "support/support.h"
#include "tensor_file.h"

namespace candor::test {
namespace {

const Shape open_image{Shape::any, Shape::any, 3};

/// Each pixel's class is whether its first channel is above 0.
std::vector<Batch> segmented_images() {
  Dice dice(3);
  std::vector<Batch> batches;
  for (const Shape& shape : {Shape{4, 8, 8, 3}, Shape{2, 12, 4, 3}, Shape{3, 4, 16, 3}}) {
    const Tensor x = dice.tensor(shape);
    batches.push_back({x, cast(unstack(x, -1)[0] > 0, DType::int32)});
  }
  return batches;
}

Dataset one_by_one(const std::vector<Batch>& batches) {
  return Dataset::from_generator([batches]() -> Generator {
    return [batches, next = std::size_t{0}]() mutable {
      return next < batches.size() ? std::optional(batches[next++]) : std::nullopt;
    };
  });
}

TEST(OpenModels, FitOnSeveralSizesIsAHandWrittenLoopOverModelsOfFixedSizes) {
  const std::vector<Batch> batches = segmented_images();
  const Model model = small_unet(open_image);
  std::vector<Tensor> weights = model.get_weights();
  model.compile({.optimizer = SGD({.learning_rate = 0.1}),
                 .loss = "sparse_categorical_crossentropy",
                 .metrics = {"accuracy"}});
  const History history = model.fit(
      one_by_one(batches),
      {.epochs = 2, .verbose = 0, .validation_data = one_by_one({batches[2], batches[1]})});

  for (int step = 0; step < 6; ++step) {
    const Batch& batch = batches[step % 3];
    const Model fixed = small_unet(batch.x[0].shape().without(0));
    fixed.set_weights(weights);
    const Tensor loss = SparseCategoricalCrossentropy()(batch.y, fixed(batch.x, training));
    SGD({.learning_rate = 0.1}).apply(grad(loss, fixed.trainable_variables()));
    weights = fixed.get_weights();
  }
  for (std::size_t i = 0; i < weights.size(); ++i) expect_close(model.get_weights()[i], weights[i]);

  const auto loss_on = [&](const Batch& batch) {
    return SparseCategoricalCrossentropy()(batch.y, model.predict(batch.x)).item();
  };
  EXPECT_NEAR(history["val_loss"].back(), (3 * loss_on(batches[2]) + 2 * loss_on(batches[1])) / 5,
              1e-5);
}

TEST(OpenModels, PredictJoinsResultsOfOneShape) {
  const std::vector<Batch> batches = segmented_images();
  const Sequential pooled{Input(open_image), GlobalMaxPool2D()};
  Tensors expected;
  for (const Batch& batch : batches) expected.push_back(max(batch.x, {1, 2}));
  expect_close(pooled.predict(one_by_one(batches)), concat(expected), 0);
  expect_error("ragged-batch", {"(4, 8, 8, 2)", "(2, 12, 4, 2)", "each batch"},
               [&] { small_unet(open_image).predict(one_by_one(batches)); });
}

TEST(OpenModels, ReplicasTrainOnSeveralSizesAsOneDoes) {
  const auto train = [](const Strategy& strategy) {
    set_seed(1);
    const Model model = strategy.scope([] {
      Sequential made{Input(open_image), Conv2D(2, 3, {.padding = Padding::same}), Softmax()};
      made.compile({.optimizer = SGD(), .loss = "sparse_categorical_crossentropy"});
      return made;
    });
    model.fit(one_by_one(segmented_images()), {.verbose = 0});
    return model.get_weights()[0];
  };
  expect_close(train(MirroredStrategy(devices_under_test(2))), train(Strategy()));
}

TEST(OpenModels, AFileKeepsTheAxesOpen) {
  const TemporaryFolder folder;
  Dice dice(1);
  const ResNetOptions logits{.classes = 3, .classifier_activation = "linear"};
  const auto resnet = [&](const Shape& image) -> Model { return ResNet18(image, logits); };
  const auto unet = [](const Shape& image) { return small_unet(image, true); };
  for (const auto& make : std::vector<std::function<Model(const Shape&)>>{resnet, unet}) {
    const Model model = make(open_image);
    model.save(folder.path() / "model.safetensors");
    const Model loaded = load_model(folder.path() / "model.safetensors");
    for (const Shape& image : {Shape{8, 8, 3}, Shape{5, 11, 3}}) {
      const Model fixed = make(image);
      fixed.set_weights(model.get_weights());
      const Tensor x = dice.tensor(image.inserted(0, 1));
      expect_close(loaded.predict(x), fixed.predict(x));
    }
  }
}

struct OpenHead : Module {
  Dense dense = add("dense", Dense(2));
  Tensor call(const Tensor& x, const Context& ctx) override { return mean(dense(x, ctx), 1); }
};

TEST(OpenModels, AModuleThatWasBuiltOpenComesBackSo) {
  const TemporaryFolder folder;
  const Model model(OpenHead{});
  model.build({Shape::any, 3});
  model.save(folder.path() / "model.safetensors");
  register_module<OpenHead>();
  const Model loaded = load_model(folder.path() / "model.safetensors");
  std::ostringstream summary;
  loaded.summary(summary);
  EXPECT_THAT(summary.str(), HasSubstr("(batch, any, 2)"));
  const Tensor x = Dice(1).tensor({2, 5, 3});
  expect_close(loaded.predict(x), model.predict(x), 0);
}

TEST(OpenModels, SummariesAndPicturesSayAny) {
  const TemporaryFolder folder;
  const Tensor x = Input(open_image);
  const Tensors halves = split(small_unet(open_image, true)(slice(x, {{}, {1}})), 2, -1);
  const Model model(x, Flatten()(halves[0] * halves[1]));
  std::ostringstream summary;
  model.summary(summary);
  EXPECT_THAT(summary.str(), HasSubstr("(batch, any, any, 2)"));
  EXPECT_THAT(summary.str(), HasSubstr("(batch, any)"));
  plot_model(model, folder.path() / "model.dot");
  const std::string dot = detail::read_whole_file(folder.path() / "model.dot");
  EXPECT_THAT(dot, HasSubstr("(batch, any, any, 1)"));
  EXPECT_THAT(dot, HasSubstr("label=\"slice\""));
  EXPECT_EQ(dot.find("label=\"split\""), dot.rfind("label=\"split\""));
  EXPECT_THAT(summary.str() + dot, Not(has_pattern("[0-9]{8}")));
}

TEST(OpenModels, PyTorchWeightsAreThoseOfAFixedSize) {
  const TemporaryFolder folder;
  const auto make = [](const Shape& image) {
    return Sequential{Input(image), Conv2D(2, 3), Dense(4), Flatten()};
  };
  const Model open = make(open_image);
  save_pytorch_weights(open, folder.path() / "state.safetensors");
  const Model fixed = make({4, 4, 3});
  load_pytorch_weights(fixed, folder.path() / "state.safetensors");
  EXPECT_EQ(flat_weights(fixed), flat_weights(open));
}

}  // namespace
}  // namespace candor::test
