// Times what the checks cost.
//
//   preflight    Model::check, on data of CIFAR-10's size in float32, with validation data.
//   experiments  Those before the first update of a run of 1,000 steps. Each iteration has a new
//                thread, and so makes its plans anew.
//   checks       What fit adds to each step on a stream: the scan of the batch, the rules on the
//                loss, the test of every gradient, and its share of the watchers' occasional
//                passes.

#include <stdexcept>
#include <string>
#include <thread>

#include "benchmarks.h"
#include "checks/data_scan.h"
#include "checks/dead_layers.h"
#include "checks/experiments/experiments.h"
#include "checks/step_rules.h"
#include "checks/watchers.h"
#include "ops/internal.h"
#include "runtime/tensor_data.h"
#include "workloads.h"

namespace candor::bench {
namespace {

using namespace detail;

Batch noise_for(const Workload& workload, const Model& model, std::int64_t rows) {
  const Batch batch = random_batch(workload, model, workload.batch.with(0, rows));
  const Tensors values = materialize({batch.x, batch.y});
  return {values[0], values[1]};
}

void time_preflight(benchmark::State& state, const Workload& workload) {
  const Model model = compiled_model(workload);
  const Batch rows = noise_for(workload, model, 50'000);
  const FitOptions options{.batch_size = workload.batch[0],
                           .validation_data = noise_for(workload, model, 10'000)};
  for ([[maybe_unused]] auto iteration : state) {
    const std::vector<Diagnostic> findings = model.check(rows.x, rows.y, options);
    if (!findings.empty()) throw Error(findings);
  }
}

Batch text_for(const Workload& workload) {
  const Tensor ids =
      random_integers(workload.batch.with(1, workload.batch[1] + 1), 0, workload.vocabulary);
  const Tensors values = materialize({slice(ids, {{}, {0, -1}}), slice(ids, {{}, {1}})});
  return {values[0], values[1]};
}

void time_experiments(benchmark::State& state, const Workload& workload) {
  const Model model = compiled_model(workload);
  const Compiled& compiled = *ModelAccess::compiled(model);
  const Batch batch = model(Input(workload.batch.without(0))).shape()[-1] == workload.vocabulary
                          ? text_for(workload)
                          : noise_for(workload, model, workload.batch[0]);
  const FitOptions options;
  const FitData data{feed_of_rows(batch, workload.batch[0], true, training_role), {}, true};
  const Context training = Context().with_training(true);
  const Tensor outputs = model(batch.x, training);
  const Objective objective(model, compiled, outputs, batch.y);
  const Gradients gradients =
      grad(objective.measure(batch, outputs, training)["loss"], model.trainable_variables());
  const FitFacts fit{model, compiled, options, data, batch, 1000, &gradients};
  Findings findings;
  for ([[maybe_unused]] auto iteration : state) {
    std::thread([&] { run_experiments(fit, objective, findings); }).join();
  }
}

/// One iteration is the checks of `steps` steps, over which every watcher has its turn.
void time_checks(benchmark::State& state, const Workload& workload) {
  constexpr int steps = 200;
  const Model model = compiled_model(workload);
  const Compiled& compiled = *ModelAccess::compiled(model);
  const Batch batch = noise_for(workload, model, workload.batch[0]);
  const Context training = Context().with_training(true);
  const Tensor outputs = model(batch.x, training);
  const Objective objective(model, compiled, outputs, batch.y);
  const Tensor loss = objective.measure(batch, outputs, training)["loss"];
  const Gradients gradients = grad(loss, model.trainable_variables());
  const std::vector<Tensor> as_large_as_gradients = model.get_weights();
  const FitOptions options;
  const FitData data{feed_of_rows(batch, workload.batch[0], true, training_role), {}, true};
  History history;
  history.entry("loss").push_back(1);
  DataScan scan(model, &compiled, false, "the data");
  Findings findings;
  for ([[maybe_unused]] auto iteration : state) {
    for (int step = 0; step < steps; ++step) {
      scan.pass(batch, step);
      check_loss({batch.y, outputs}, objective.loss_of(0), findings);
      benchmark::DoNotOptimize(all_finite(as_large_as_gradients).item());
    }
    benchmark::DoNotOptimize(check_step(gradients, steps));
    watch_predictions(
        {model, objective, options, data, batch, {}, {}, history, steps, false, false}, findings);
    // With the forward pass, which in a real step is there already.
    Tensors peaks;
    for (const DeadLayers::Sample& sample : DeadLayers::sample(loss)) peaks.push_back(sample.peak);
    materialize(peaks);
  }
  state.counters["each_step"] = {
      steps, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

}  // namespace

void register_checks() {
  for (const Workload& workload : workloads()) {
    const auto add = [&](const std::string& kind, void (*run)(benchmark::State&, const Workload&)) {
      benchmark::RegisterBenchmark((kind + workload.name).c_str(), run, workload)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    };
    add("experiments/", time_experiments);
    if (workload.batch.rank() < 4 || workload.batch[1] > 100) continue;
    if (workload.batch[1] == 32) add("preflight/", time_preflight);
    add("checks/", time_checks);
  }
}

}  // namespace candor::bench
