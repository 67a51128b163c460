// Five broken programs that people really wrote, and what Candor tells each. The data is noise of
// the right shape, as none of them gets as far as an update. Their repairs are beside this file.

#include <candor/candor.h>
#include <candor/resnet.h>

#include <iostream>
#include <map>

using namespace candor;

namespace {

void colorizer() {
  const Conv2DOptions same{.padding = Padding::same, .activation = "relu"};
  const Conv2DOptions halve{.strides = 2, .padding = Padding::same, .activation = "relu"};
  const Model model = MirroredStrategy(cpu_devices(2)).scope([&] {
    const Sequential layers{Input({100, 100, 1})};
    layers.add(Conv2D(8, 3, halve));
    layers.add(Conv2D(8, 3, same));
    layers.add(Conv2D(16, 3, same));
    layers.add(Conv2D(16, 3, halve));
    layers.add(Conv2D(32, 3, same));
    layers.add(Conv2D(32, 3, halve));
    layers.add(UpSampling2D());
    layers.add(Conv2D(32, 3, same));
    layers.add(UpSampling2D());
    layers.add(Conv2D(16, 3, same));
    layers.add(UpSampling2D());
    layers.add(Conv2D(2, 3, {.padding = Padding::same, .activation = "tanh"}));
    return layers;
  });
  model.compile({.optimizer = Adam(),
                 .loss = "binary_crossentropy",
                 .metrics = {"accuracy"},
                 .steps_per_execution = 20});
  const Tensor grey = random_uniform({80, 100, 100, 1});
  const Tensor colours = round(random_uniform({80, 100, 100, 2}, {-8, 8})) / 8;
  const LearningRateScheduler::Function decay = [](std::int64_t, double rate) { return rate / 2; };
  model.fit(grey, colours,
            {.epochs = 10,
             .callbacks = {LearningRateScheduler(decay)},
             .validation_split = 0.2,
             .steps_per_epoch = 20});
}

void transfer() {
  set_warning_action("input-scale", WarningAction::make_fatal);
  // With .weights = "imagenet" it says the same, after a download.
  const ResNet50 base({32, 32, 3}, {.include_top = false, .include_preprocessing = true});
  const Tensor input = Input({32, 32, 3});
  const Tensor features = Dropout(0.7)(GlobalAveragePool2D()(base(input)));
  const Model model(input, Dense(10, {.activation = "softmax"})(features));
  // The stray `.lr = 0.0001` that stood here does not compile.
  model.compile({.optimizer = Adam(), .loss = "categorical_crossentropy"});
  const Tensor pixels = random_integers({128, 32, 32, 3}, 0, 256);
  const Dataset rows(pixels / 255, one_hot(random_integers({128}, 0, 10), 10));
  model.fit(rows.repeat().batch(128), {.epochs = 5, .steps_per_epoch = 391});
}

// Leaving out call, calling an Input as a layer, and `.metric` for `.metrics` do not compile.
struct Classifier : Module {
  Dense hidden = add("hidden", Dense(32, {.activation = "relu"}));
  Dense out = add("out", Dense(10));
  Tensor call(const Tensor& x, const Context& ctx) override { return out(hidden(x, ctx), ctx); }
};

void subclass() {
  const Model model(Classifier{});
  model.compile(
      {.optimizer = Adadelta(), .loss = "categorical_crossentropy", .metrics = {"accuracy"}});
  model.fit(random_normal({512, 8}), random_integers({512}, 0, 10),
            {.batch_size = 64, .verbose = 2, .validation_split = 0.2});
}

void branches() {
  const MirroredStrategy strategy({"cpu:0", "cpu:1"});
  const Model wide =
      strategy.scope([] { return Sequential{Input({4}), Dense(1, {.name = "wide"})}; });
  const Model deep =
      strategy.scope([] { return Sequential{Input({4}), Dense(1, {.name = "deep"})}; });
  const Adam for_wide = strategy.scope([] { return Adam(); });
  const Adam for_deep = strategy.scope([] { return Adam(); });
  const auto step = [&](const Batch& shard, const Context& ctx) {
    const Tensor each = MeanSquaredError().per_example(shard.y, wide(shard.x) + deep(shard.x));
    const Tensor loss = compute_average_loss(each, ctx);
    for_wide.apply(grad(loss, wide.trainable_variables()), ctx);
    // `if (max(shard.y) > 0)` does not compile. With item(), each replica goes its own way.
    if (max(shard.y).item() > 0) for_deep.apply(grad(loss, deep.trainable_variables()), ctx);
  };
  strategy.run(step, strategy.distribute(Batch{random_normal({8, 4}), arange(8) < 4}));
}

void reduction() {
  const MirroredStrategy strategy({"cpu:0", "cpu:1"});
  const Model model = strategy.scope([] {
    return Sequential{Input({224, 224, 3}), Conv2D(8, 8, {.strides = 8}), GlobalAveragePool2D(),
                      Dense(5, {.activation = "softmax"})};
  });
  const Adam optimizer = strategy.scope([] { return Adam(); });
  const SparseCategoricalCrossentropy cross_entropy;
  const auto step = [&](const Batch& shard, const Context& ctx) {
    Tensor loss = cross_entropy.per_example(shard.y, model(shard.x, ctx.with_training(true)));
    optimizer.apply(grad(loss, model.trainable_variables()), ctx);
    return loss;
  };
  const Dataset rows(random_uniform({10, 224, 224, 3}), random_integers({10}, 0, 5));
  for (const auto& batch : strategy.distribute(rows.batch(64))) strategy.run(step, batch);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> programs{{"colorizer", colorizer},
                                                   {"transfer", transfer},
                                                   {"subclass", subclass},
                                                   {"branches", branches},
                                                   {"reduction", reduction}};
  if (argc != 2 || !programs.contains(argv[1])) {
    std::cerr << "usage: failures colorizer|transfer|subclass|branches|reduction\n";
    return 2;
  }
  set_seed(0);
  programs.at(argv[1])();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
