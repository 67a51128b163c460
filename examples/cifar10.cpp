// Trains an image classifier on CIFAR-10, and prints its accuracy on the test set.
//
// Read it from the top: two ways to define a model, the input pipeline, and then the training.
// The default model, which is the quickest to learn, is in fast_recipe.cpp.
// With --device or --replicas, or under mpirun, only the strategy changes.

#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>

#include "common.h"
#include "fast_recipe.h"

using namespace candor;

namespace {

struct Settings {
  std::string data;
  std::string dataset = "cifar10";
  std::string model = "fast";
  int width = 128;
  std::int64_t epochs = 7;
  std::int64_t batch_size = 250;
  std::uint64_t seed = 0;
  int threads = available_cores();
  std::vector<std::string> devices;
  int replicas = 1;
  bool holdout = false;
  bool tf32 = false;
  bool bfloat16 = false;
  std::string save = "cifar10.safetensors";
  std::string plots;
  std::int64_t limit = 60'000;  // All of either data set.
};

constexpr int classes = 10;

// Pixels stay uint8 until they reach the model, which maps 0..255 to -1..1.
Layer pixels_to_floats() { return Rescaling(2.0 / 255, -1); }

// A model is a layer too, so a small Sequential makes a reusable block.
Sequential conv_bn(int filters, int size = 3, int strides = 1) {
  return {Conv2D(filters, size, {.strides = strides, .padding = Padding::same, .use_bias = false}),
          BatchNorm({.momentum = 0.8})};
}

// Layers in a row. Since it starts with an Input, each one is checked on the line that adds it.
Model convnet(const Shape& image) {
  Sequential model{Input(image), pixels_to_floats()};
  for (const int filters : {32, 64, 128}) {
    model.add(Sequential{conv_bn(filters), ReLU(), conv_bn(filters), ReLU(), MaxPool2D(2)});
  }
  model.add(Flatten());
  model.add(Rescaling(0.25));  // So many features would otherwise make the scores jump about.
  model.add(Dense(classes, {.activation = "softmax"}));
  return model;
}

// The functional style, for a graph with branches: call layers and ops on an Input, and give both
// ends to Model.
Model resnet20(const Shape& image) {
  const Tensor input = Input(image);
  Tensor x = relu(conv_bn(16)(pixels_to_floats()(input)));
  for (const int filters : {16, 32, 64}) {
    for (int block = 0; block < 3; ++block) {
      const bool shrinks = x.shape()[-1] != filters;
      const Tensor body = conv_bn(filters)(relu(conv_bn(filters, 3, shrinks ? 2 : 1)(x)));
      const Tensor shortcut = shrinks ? conv_bn(filters, 1, 2)(x) : x;
      x = relu(body + shortcut);
    }
  }
  return {input, Dense(classes, {.activation = "softmax"})(GlobalAveragePool2D()(x))};
}

// Every epoch gets a new order and new random changes, prepared while the step before runs.
Dataset training_batches(const Batch& images, const Settings& settings) {
  // Shifting the images pays off only in runs that are long enough to overfit.
  const bool shift = settings.epochs >= 10;
  const auto augment = [shift](const Batch& batch) {
    const Tensor flipped = random_flip(batch.x);
    const Size2D size{flipped.shape()[1], flipped.shape()[2]};
    return Batch{shift ? random_crop(flipped, size, {.padding = 4}) : flipped, batch.y};
  };
  return Dataset(images).shuffle().batch(settings.batch_size).map(augment).prefetch();
}

Strategy strategy_for(const Settings& settings) {
  std::vector<std::string> devices = settings.devices;
  const bool has_gpus = !devices.empty() && !devices.front().starts_with("cpu:");
  if (settings.replicas > 1 && devices.size() > 1) {
    throw std::invalid_argument("--replicas divides one device, but --device names several");
  }
  if (devices.empty() || settings.replicas > 1) {
    devices =
        has_gpus ? split_gpu(devices.front(), settings.replicas) : cpu_devices(settings.replicas);
  }
  if (launched_by_mpi()) return MultiWorkerMirroredStrategy({.devices = devices});
  return devices == cpu_devices(1) ? Strategy() : MirroredStrategy(devices);
}

FitOptions fit_options(const Settings& settings) {
  // A GPU is waited for whenever callbacks are due.
  return {.epochs = settings.epochs,
          .callbacks = {example::SaveOnExit(settings.save)},
          .steps_per_execution = settings.devices.empty() ? 1 : 32};
}

void print(const Model& model, const char* name, double accuracy) {
  if (!model.strategy().is_chief()) return;
  std::cout << name << '=' << std::fixed << std::setprecision(4) << accuracy << '\n';
}

void draw_results(const Model& model, const History& history, const Batch& test,
                  const Settings& settings) {
  if (settings.plots.empty()) return;
  const Tensor counts =
      confusion_matrix(test.y, model.predict(test.x, {.batch_size = 128}), classes);
  if (!model.strategy().is_chief()) return;
  const std::vector<std::string> cifar10{"airplane", "automobile", "bird",  "cat",  "deer",
                                         "dog",      "frog",       "horse", "ship", "truck"};
  const std::vector<std::string> fashion{"T-shirt", "trouser", "pullover", "dress", "coat",
                                         "sandal",  "shirt",   "sneaker",  "bag",   "ankle boot"};
  plot_confusion_matrix(counts, settings.plots + "/confusion.svg",
                        settings.dataset == "cifar10" ? cifar10 : fashion);
  history.plot(settings.plots + "/curves.svg");
  plot_model(model, settings.plots + "/model.dot");
}

void train_classic(const LabelledImages& data, const Strategy& strategy, const Settings& settings) {
  const Dataset batches = training_batches(data.train, settings);
  const Shape image = data.train.x.shape().without(0);
  const Model model = strategy.scope(
      [&] { return settings.model == "convnet" ? convnet(image) : resnet20(image); });
  model.summary();

  const std::int64_t steps = settings.epochs * batches.size().value_or(0);
  model.compile(
      {.optimizer = AdamW({.learning_rate = OneCycle(0.005, steps), .weight_decay = 0.05}),
       .loss = "sparse_categorical_crossentropy",
       .metrics = {"accuracy"}});
  const History history = model.fit(batches, fit_options(settings));

  const Logs test = model.evaluate(data.test.x, data.test.y, {.batch_size = 128, .verbose = 1});
  print(model, "test_accuracy", test["accuracy"]);
  draw_results(model, history, data.test, settings);
}

void train_fast(LabelledImages data, const Strategy& strategy, const Settings& settings) {
  for (Batch* rows : {&data.train, &data.test}) rows->y = to_categorical(rows->y, classes);
  const Model model =
      strategy.scope([&] { return fast_recipe::network(data.train.x, settings.width); });
  model.summary();

  const std::int64_t steps = (data.train.x.shape()[0] - 1) / settings.batch_size + 1;
  fast_recipe::compile(model, settings.epochs * steps);
  FitOptions options = fit_options(settings);
  options.steps_per_epoch = steps;
  const History history =
      model.fit(fast_recipe::training_batches(data.train, settings.batch_size), options);

  const Logs test = model.evaluate(data.test.x, data.test.y, {.batch_size = 128, .verbose = 1});
  print(model, "single_view_accuracy", test["accuracy"]);
  print(model, "test_accuracy", fast_recipe::accuracy_with_views(model, data.test));
  draw_results(model, history, data.test, settings);
}

void train(const Settings& settings) {
  set_seed(settings.seed);
  set_num_threads(settings.threads);
  if (settings.tf32) set_product_precision(ProductPrecision::tensor_float32);
  if (settings.bfloat16) set_product_precision(ProductPrecision::bfloat16);
  const Strategy strategy = strategy_for(settings);

  LabelledImages data =
      settings.dataset == "cifar10" ? load_cifar10(settings.data) : load_mnist(settings.data);
  for (Batch* rows : {&data.train, &data.test}) *rows = example::first_rows(*rows, settings.limit);
  if (settings.holdout) {
    const std::int64_t kept = data.train.x.shape()[0] * 9 / 10;
    data.test = {slice(data.train.x, {{kept}}), slice(data.train.y, {{kept}})};
    data.train = example::first_rows(data.train, kept);
  }
  if (settings.model == "fast") {
    train_fast(data, strategy, settings);
  } else {
    train_classic(data, strategy, settings);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Trains an image classifier, and prints its accuracy on the test set.");
  const CLI::Range positive(1, 1'000'000'000, "N");
  app.option_defaults()->always_capture_default()->take_last();
  app.add_option("--data", settings.data, "The folder of the data set's files, plain or gzipped")
      ->type_name("DIR")
      ->envname("CANDOR_DATA")
      ->required();
  app.add_option("--dataset", settings.dataset, "What the folder holds")
      ->check(CLI::IsMember({"cifar10", "fashion-mnist"}));
  app.add_option("--model", settings.model, "The network")
      ->check(CLI::IsMember({"fast", "convnet", "resnet20"}));
  const auto be_accurate = [&settings] {
    settings.width = 256;
    settings.epochs = 11;
    settings.bfloat16 = true;
  };
  // It comes before the options that can overrule it.
  app.add_flag_callback("--accurate", be_accurate, "For 94%: --width 256 --epochs 11 --bfloat16");
  app.add_option("--width", settings.width, "The filters in the fast network's last two blocks")
      ->check(CLI::Range(64, 4096));
  app.add_option("--epochs", settings.epochs, "Passes over the training images")->check(positive);
  app.add_option("--batch-size", settings.batch_size,
                 "Images in each step, for all replicas together")
      ->check(positive);
  app.add_option("--seed", settings.seed, "One seed and thread count give one result");
  app.add_option("--threads", settings.threads, "Threads to compute on")->check(positive);
  app.add_option("--device", settings.devices,
                 "Such as gpu:0, or gpu:0,gpu:1 for a replica on each")
      ->delimiter(',')
      ->type_name("NAMES")
      ->take_all();
  app.add_option("--replicas", settings.replicas,
                 "Replicas to divide the threads, or one GPU, among; under mpirun, in each worker")
      ->check(positive);
  app.add_flag("--tf32", settings.tf32, "Multiply in TensorFloat-32, on a GPU");
  app.add_flag("--bfloat16", settings.bfloat16, "Multiply in bfloat16 where that is faster");
  app.add_option("--save", settings.save, "Where the model goes, at the end or on Ctrl-C")
      ->type_name("FILE");
  app.add_option("--plots", settings.plots, "Where to draw the confusion matrix, curves and model")
      ->type_name("DIR");
  app.add_flag(
      "--holdout", settings.holdout,
      "For tuning: measure on the last tenth of the training images, and not on the test set");
  app.add_option("--limit", settings.limit, "Train and test on the first N images of each set")
      ->check(positive);
  CLI11_PARSE(app, argc, argv);

  train(settings);
  return 0;
} catch (const std::exception& error) {
  // A candor::Error says what is wrong, on which line, and how to fix it.
  std::cerr << error.what() << '\n';
  return 1;
}
