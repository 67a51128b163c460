// Hand-written train and test steps on two replicas, and then on one device, which gives the same.

#include "common.h"

using namespace candor;

namespace {

Model network() {
  return Sequential{Input({32, 32, 3}),
                    Rescaling(2.0 / 255, -1),
                    Conv2D(16, 4, {.strides = 4, .activation = "gelu"}),
                    Conv2D(32, 2, {.strides = 2, .activation = "gelu"}),
                    Flatten(),
                    Dropout(0.2),
                    Dense(10)};
}

Model train_on(const Strategy& strategy, const LabelledImages& data,
               const example::Settings& settings) {
  set_seed(0);
  const Model model = strategy.scope(network);
  const SGD optimizer =
      strategy.scope([] { return SGD({.learning_rate = 0.02, .momentum = 0.9}); });
  const Metric accuracy = strategy.scope([] { return SparseCategoricalAccuracy(); });
  const SparseCategoricalCrossentropy cross_entropy({.from_logits = true});

  const auto train_step = [&](const Batch& shard, const Context& ctx) {
    const Tensor each = cross_entropy.per_example(shard.y, model(shard.x, ctx.with_training(true)));
    // One scalar: this replica's share of the mean over the global batch.
    Tensor loss = compute_average_loss(each, ctx);
    optimizer.apply(grad(loss, model.trainable_variables()), ctx);
    return loss;
  };
  const auto test_step = [&](const Batch& shard, const Context& ctx) {
    accuracy.update_state(shard.y, model(shard.x, ctx.with_training(false)));
  };

  std::cout << "training on " << strategy.describe() << '\n';
  const example::SaveOnExit saver(settings.save);
  const Dataset batches = Dataset(data.train).take(settings.limit).shuffle().batch(64);
  for (std::int64_t epoch = 1; epoch <= settings.epochs; ++epoch) {
    double total = 0;
    for (const auto& batch : strategy.distribute(batches)) {
      total += strategy.reduce(Reduce::sum, strategy.run(train_step, batch)).item();
      if (example::SaveOnExit::was_pressed()) saver.save(model);
    }
    accuracy.reset_state();
    for (const auto& batch : strategy.distribute(Dataset(data.test).batch(64))) {
      strategy.run(test_step, batch);
    }
    std::cout << "loss=" << total / static_cast<double>(batches.size().value_or(1))
              << " test_accuracy=" << accuracy.result() << '\n';
  }
  saver.save(model);
  return model;
}

void train(const example::Settings& settings) {
  const LabelledImages data = load_cifar10(settings.data);
  const std::vector<Tensor> two =
      train_on(MirroredStrategy(cpu_devices(2)), data, settings).get_weights();
  const std::vector<Tensor> one = train_on(Strategy(), data, settings).get_weights();
  Tensor largest(0.0);
  for (std::size_t i = 0; i < one.size(); ++i) {
    largest = maximum(largest, max(abs(two[i] - one[i])));
  }
  std::cout << "largest_difference=" << std::fixed << largest.item() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv, "Trains with hand-written steps, on two replicas and on one.",
      {.data = "../shared/data/cifar-10-batches-bin", .epochs = 2, .save = "reduction.safetensors"},
      train);
}
