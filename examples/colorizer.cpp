// Learns to colour photographs, and writes colorized.png: grey, predicted and true, side by side.

#include "common.h"

using namespace candor;

namespace {

constexpr int side = 100;

// The model sees the brightness, and predicts how blue and how red each pixel is, from -1 to 1.
Batch split_colours(const Batch& photos) {
  const Tensor to_yuv({0.299, -0.337, 1.0, 0.587, -0.663, -0.837, 0.114, 1.0, -0.163}, {3, 3});
  const Tensor large = upsample2d(photos.x, 4, Interpolation::bilinear);
  const Tensor yuv = matmul(slice(large, {{}, {14, 14 + side}, {14, 14 + side}}) / 255, to_yuv);
  return {slice(yuv, {{}, {}, {}, {0, 1}}), slice(yuv, {{}, {}, {}, {1, 3}})};
}

Tensor join_colours(const Tensor& brightness, const Tensor& colour) {
  const Tensor to_rgb({0.0, -0.172, 0.886, 0.701, -0.357, 0.0}, {2, 3});
  return cast(round((brightness + matmul(colour, to_rgb)) * 255), DType::uint8);
}

Model colorizer() {
  const auto conv = [](int filters, int strides, const char* activation = "relu") {
    return Conv2D(filters, 3,
                  {.strides = strides,
                   .padding = Padding::same,
                   .activation = activation,
                   .kernel_initializer = HeNormal()});
  };
  // The sides go 100, 50, 25, 13, 26, 52, 104, so two pixels have to come off each edge.
  return Sequential{Input({side, side, 1}),
                    Rescaling(2, -1),
                    conv(8, 2),
                    conv(8, 1),
                    conv(16, 1),
                    conv(16, 2),
                    conv(32, 1),
                    conv(32, 2),
                    UpSampling2D(),
                    conv(32, 1),
                    UpSampling2D(),
                    conv(16, 1),
                    UpSampling2D(),
                    conv(2, 1, "tanh"),
                    Cropping2D(2)};
}

void train(const example::Settings& settings) {
  const LabelledImages photos = load_cifar10(settings.data);
  const Dataset training =
      Dataset(photos.train).take(settings.limit).shuffle().batch(32).map(split_colours);
  const Dataset validation = Dataset(photos.test).take(256).batch(32).map(split_colours);

  const Model model = MirroredStrategy(cpu_devices(2)).scope(colorizer);
  model.compile(
      {.optimizer = Adam(), .loss = "mse", .metrics = {"mae"}, .steps_per_execution = 20});
  model.summary();
  const LearningRateScheduler::Function decay = [](std::int64_t, double rate) {
    return rate * 0.97;
  };
  const History history =
      model.fit(training.repeat().prefetch(),
                {.epochs = settings.epochs,
                 .callbacks = {LearningRateScheduler(decay), example::SaveOnExit(settings.save)},
                 .validation_data = validation,
                 .steps_per_epoch = 20});

  const Batch shown = split_colours(example::first_rows(photos.test, 6));
  const Tensor rows =
      concat({join_colours(shown.x, zeros(shown.y.shape())),
              join_colours(shown.x, model.predict(shown.x)), join_colours(shown.x, shown.y)},
             2);
  save_png("colorized.png", reshape(rows, {-1, 3 * side, 3}));

  double grey_loss = 0;
  for (const Batch& batch : validation) grey_loss += mean(square(batch.y)).item() / 8;
  std::cout << "wrote colorized.png\nloss_of_grey=" << grey_loss
            << "\nval_loss=" << history["val_loss"].back() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(argc, argv, "Learns to colour CIFAR-10's photographs.",
                      {.data = "../shared/data/cifar-10-batches-bin",
                       .epochs = 40,
                       .save = "colorizer.safetensors"},
                      train);
}
