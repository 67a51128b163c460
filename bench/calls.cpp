// Times the calls around a step.
//
//   predict   Model::predict on resnet20, for one batch of so many images.
//   latency   A Predictor on one example. mobilenet's is 224 x 224, and minilm's has 64 tokens.
//   fit       Epochs of fit on CIFAR-10, from CANDOR_DATA, with shuffling, augmentation and checks.
//             They take turns with as many bare steps, and `ratio` is the median of the pairs.
//   planning  The first step of a chain of so many layers, from building the model.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>

#include "benchmarks.h"
#include "workloads.h"

namespace candor::bench {
namespace {

void time_predict(benchmark::State& state, const Workload& workload) {
  const Model model = compiled_model(workload);
  const Shape batch = workload.batch.with(0, state.range());
  const Tensor images(random_uniform(batch).to_vector(), batch);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(model.predict(images, {.batch_size = batch[0]})[0].to_vector());
  }
  state.counters["parameters"] = static_cast<double>(workload.trainable_parameters);
}

/// One example at a time, through a Predictor.
void time_latency(benchmark::State& state, const std::function<Predictor()>& make) {
  Predictor predictor = make();
  for ([[maybe_unused]] auto iteration : state) predictor.run();
  float first = predictor.output().front();
  benchmark::DoNotOptimize(first);
}

Predictor predictor_of(const Workload& workload, const Shape& batch) {
  const Tensor input = Input(batch.without(0));
  return {Model(input, workload.network(input)), random_uniform(batch)};
}

Predictor minilm_encoder() {
  return {PretrainedModel::from_config({{"model_type", "bert"},
                                        {"hidden_size", 384},
                                        {"num_hidden_layers", 6},
                                        {"intermediate_size", 1536}}),
          random_integers({1, 64}, 1, 30'000)};
}

/// Times each epoch, and then as many bare steps on one batch.
class BareSteps : public Callback {
 public:
  BareSteps(Batch batch, Loss loss) : batch_(std::move(batch)), loss_(std::move(loss)) {}

  void on_epoch_begin(Training& /*training*/) override { start_ = Clock::now(); }
  void on_epoch_end(Training& training, Logs& /*logs*/) override {
    const Clock::time_point middle = Clock::now();
    const Model& model = training.model();
    for (std::int64_t step = 0; step < steps; ++step) {
      const Tensor loss = loss_(batch_.y, model(batch_.x, Context().with_training(true)));
      optimizer_.apply(grad(loss, model.trainable_variables()));
      benchmark::DoNotOptimize(loss.item());
    }
    ratios_.push_back(std::chrono::duration<double>(middle - start_) / (Clock::now() - middle));
  }

  double median_ratio() {
    std::ranges::sort(ratios_);
    return ratios_[ratios_.size() / 2];
  }

  static constexpr std::int64_t steps = 8;

 private:
  using Clock = std::chrono::steady_clock;
  Batch batch_;
  Loss loss_;
  Adam optimizer_{{.learning_rate = 1e-6}};
  Clock::time_point start_;
  std::vector<double> ratios_;
};

void time_fit(benchmark::State& state, const Workload& workload, const std::string& folder) {
  const auto augment = [](const Batch& batch) {
    return Batch{random_crop(random_flip(batch.x), 32, {.padding = 4}) / 255.0F, batch.y};
  };
  const Dataset batches =
      Dataset(load_cifar10(folder).train).shuffle().batch(workload.batch[0]).map(augment);
  BareSteps bare(*batches.begin(), workload.loss);
  set_warning_action("batch-norm-lag", WarningAction::silence);
  for ([[maybe_unused]] auto iteration : state) {
    compiled_model(workload).fit(
        batches.prefetch(),
        {.epochs = 15, .verbose = 0, .callbacks = {bare}, .steps_per_epoch = BareSteps::steps});
  }
  state.counters["ratio"] = bare.median_ratio();
}

void time_planning(benchmark::State& state) {
  std::int64_t rows = 1;
  for ([[maybe_unused]] auto iteration : state) {
    const Tensor input = Input({8, 8, 8});
    Tensor x = input;
    for (std::int64_t layer = 0; layer < state.range(); layer += 2) {
      x = relu(x + BatchNorm()(Conv2D(8, 3, {.padding = Padding::same})(x)));
    }
    const Model model(input, x);
    // A new shape each time, which no kept plan serves.
    const Tensor images = random_uniform({2, 8, 8, 8});
    const Tensor loss = mean(model(images, Context().with_training(true))) + mean(zeros({++rows}));
    Adam().apply(grad(loss, model.trainable_variables()));
  }
}

}  // namespace

void register_calls() {
  const auto in_ms = [](benchmark::internal::Benchmark* timed) {
    return timed->UseRealTime()->Unit(benchmark::kMillisecond);
  };
  const char* data = std::getenv("CANDOR_DATA");
  for (const Workload& workload : workloads()) {
    const std::string name = workload.name;
    if (name == "resnet20") {
      in_ms(benchmark::RegisterBenchmark("predict", time_predict, workload))->Arg(1)->Arg(128);
    }
    if (name == "resnet20" || name == "resnet18" || name == "mobilenet" || name == "policy") {
      const Shape one = name == "mobilenet" ? Shape{1, 224, 224, 3} : workload.batch.with(0, 1);
      in_ms(benchmark::RegisterBenchmark(("latency/" + name).c_str(), time_latency,
                                         [&workload, one] { return predictor_of(workload, one); }));
    }
    if (data == nullptr || workload.batch.without(0) != Shape{32, 32, 3}) continue;
    in_ms(benchmark::RegisterBenchmark(("fit/" + name).c_str(), time_fit, workload, data))
        ->Iterations(1);
  }
  in_ms(benchmark::RegisterBenchmark("latency/minilm", time_latency, minilm_encoder));
  in_ms(benchmark::RegisterBenchmark("planning", time_planning))
      ->Arg(10)
      ->Arg(100)
      ->Arg(1000)
      ->Iterations(3);
}

}  // namespace candor::bench
