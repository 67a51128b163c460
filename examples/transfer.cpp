// Fine-tunes a ResNet-50 with ImageNet weights on CIFAR-10, and prints its accuracy on the test
// set. The first run downloads the weights, 102 MB, from the Hugging Face hub.

#include <candor/resnet.h>

#include "common.h"

using namespace candor;

namespace {

using example::Settings;

constexpr int classes = 10;
constexpr int batch_size = 128;

// The pretrained network takes pixels from 0 to 255, and scales them as its weights expect.
Model classifier(const Shape& image) {
  const ResNet50 base(image, {.include_top = false, .weights = "imagenet"});
  const Tensor input = Input(image);
  const Tensor features = Dropout(0.7)(GlobalAveragePool2D()(base(input)));
  return {input, Dense(classes, {.activation = "softmax"})(features)};
}

Dataset one_hot_examples(const Batch& images, const Settings& settings) {
  return Dataset(Batch{images.x, to_categorical(images.y, classes)}).take(settings.limit);
}

void train(const Settings& settings) {
  set_seed(0);
  const LabelledImages data = load_cifar10(settings.data);
  const Dataset batches = one_hot_examples(data.train, settings).shuffle().batch(batch_size);
  const Model model = classifier({32, 32, 3});
  model.summary();

  // The learning rate belongs to the optimizer, not to compile.
  const std::int64_t steps = settings.epochs * batches.size().value_or(0);
  model.compile({.optimizer = Adam({.learning_rate = CosineDecay(3e-3, steps)}),
                 .loss = "categorical_crossentropy",
                 .metrics = {"accuracy"}});
  model.fit(batches,
            {.epochs = settings.epochs, .callbacks = {example::SaveOnExit(settings.save)}});

  const Logs test = model.evaluate(one_hot_examples(data.test, settings).batch(batch_size));
  std::cout << "test_accuracy=" << test["accuracy"] << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv, "Fine-tunes a pretrained ResNet-50 on CIFAR-10.",
      {.data = "../shared/data/cifar-10-batches-bin", .epochs = 5, .save = "transfer.safetensors"},
      train);
}
