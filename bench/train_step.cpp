// Times a whole training step through the public API: forward, loss, gradients, Adam's update, and
// reading the loss.

#include <benchmark/benchmark.h>

#include <array>
#include <chrono>
#include <iostream>
#include <optional>
#include <utility>

#include "workloads.h"

namespace candor::bench {
namespace {

class Trainer {
 public:
  explicit Trainer(const Workload& workload)
      : model_(make_model(workload)), loss_(workload.loss), x_(random_uniform(workload.batch)) {
    const Shape output = model_(x_, Context()).shape();
    const bool classifies = output.rank() == 2;
    y_ = classifies ? random_integers({output[0]}, 0, 10) : random_uniform(output);

    const auto start = std::chrono::steady_clock::now();
    step();
    first_step_ = std::chrono::steady_clock::now() - start;
    step();
  }

  float step() const {
    const Tensor loss = loss_(y_, model_(x_, Context().with_training(true)));
    optimizer_.apply(grad(loss, model_.trainable_variables()));
    return loss.item();
  }

  double first_step_seconds() const { return first_step_.count(); }

  std::int64_t trainable_parameters() const {
    std::int64_t count = 0;
    for (const Variable& weight : model_.trainable_variables()) count += weight.shape().elements();
    return count;
  }

  /// The first and the last weight, at the two ends of the backward pass.
  std::array<std::vector<float>, 2> sample_weights() const {
    const std::vector<Variable> weights = model_.trainable_variables();
    return {weights.front().value().to_vector(), weights.back().value().to_vector()};
  }

 private:
  static Model make_model(const Workload& workload) {
    const Tensor input = Input(workload.batch.without(0));
    return {input, workload.network(input)};
  }

  Model model_;
  Loss loss_;
  Adam optimizer_;
  Tensor x_;
  Tensor y_;
  std::chrono::duration<double> first_step_{};
};

/// Returns what is wrong with the run, or null.
const char* time_steps(benchmark::State& state, const Workload& workload, const Trainer& trainer) {
  if (trainer.trainable_parameters() != workload.trainable_parameters) {
    return "the parameter count is not the peers'";
  }
  const auto before = trainer.sample_weights();
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(trainer.step());
  const auto after = trainer.sample_weights();
  if (before[0] == after[0] || before[1] == after[1]) return "the weights did not move";
  state.counters["parameters"] = static_cast<double>(workload.trainable_parameters);
  state.counters["first_step_s"] = trainer.first_step_seconds();
  return nullptr;
}

}  // namespace
}  // namespace candor::bench

int main(int argc, char** argv) try {
  using namespace candor::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("candor", candor::describe_device());

  bool failed = false;
  std::optional<Trainer> trainer;  // Kept between the runs of one workload.
  const Workload* current = nullptr;
  for (const Workload& workload : workloads()) {
    const auto run = [&](benchmark::State& state) {
      if (std::exchange(current, &workload) != &workload || !trainer) trainer.emplace(workload);
      if (const char* problem = time_steps(state, workload, *trainer)) {
        state.SkipWithError(problem);
        failed = true;
      }
    };
    benchmark::RegisterBenchmark(("train_step/" + std::string(workload.name)).c_str(), run)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return failed ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
