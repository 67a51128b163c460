// Times a whole training step through the public API: forward, loss, gradients, Adam's update, and
// reading the loss.
//
//   train_step           On one device, with every thread.
//   train_step_x10       The same, with ten times the batch.
//   train_step_bfloat16  The same, with products in bfloat16.
//   train_step_tf32      The same, with products in TF32, on a GPU.
//   train_step_mirrored  On the replicas, from cutting the same global batch to reducing the loss.
//   train_step_apart     On as many threads, each with a replica's rows and a model of its own:
//                        the mirrored step with nothing to exchange.

#include <array>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "benchmarks.h"
#include "workloads.h"

namespace candor::bench {
namespace {

class Trainer {
 public:
  Trainer(const Workload& workload, const Shape& batch, const std::optional<Strategy>& replicas)
      : replicas_(replicas),
        model_(replicas.value_or(Strategy()).scope([&] { return make_model(workload); })),
        loss_(workload.loss),
        objective_(workload.objective),
        optimizer_(model_.strategy().scope([] { return Adam(); })),
        batch_(random_batch(workload, model_, batch)) {
    const auto start = std::chrono::steady_clock::now();
    step();
    first_step_ = std::chrono::steady_clock::now() - start;
    step();
  }

  float step() const {
    if (objective_ != nullptr) return descend(objective_(model_, batch_.x)).item();
    if (!replicas_) return descend(loss_(batch_.y, predictions(batch_))).item();
    const auto on_replica = [this](const Batch& shard, const Context& ctx) {
      Tensor losses = loss_.per_example(shard.y, predictions(shard));
      if (losses.rank() > 1) losses = mean(losses, losses.rank() > 2 ? Axes{1, 2} : Axes(1));
      return descend(compute_average_loss(losses, ctx));
    };
    return replicas_->reduce(Reduce::sum, replicas_->run(on_replica, replicas_->distribute(batch_)))
        .item();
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

  Tensor predictions(const Batch& rows) const {
    return model_(rows.x, Context().with_training(true));
  }

  Tensor descend(Tensor loss) const {
    optimizer_.apply(grad(loss, model_.trainable_variables()));
    return loss;
  }

  std::optional<Strategy> replicas_;
  Model model_;
  Loss loss_;
  decltype(Workload::objective) objective_;
  Adam optimizer_;
  Batch batch_;
  std::chrono::duration<double> first_step_{};
};

void time_steps(benchmark::State& state, const Workload& workload, const Trainer& trainer) {
  if (trainer.trainable_parameters() != workload.trainable_parameters) {
    throw std::runtime_error("the parameter count is not the peers'");
  }
  const auto before = trainer.sample_weights();
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(trainer.step());
  const auto after = trainer.sample_weights();
  if (before[0] == after[0] || before[1] == after[1]) {
    throw std::runtime_error("the weights did not move");
  }
  if (state.thread_index() > 0) return;
  state.counters["parameters"] = static_cast<double>(workload.trainable_parameters);
  state.counters["first_step_s"] = trainer.first_step_seconds();
}

/// The trainer of the benchmark in progress, kept between its runs.
class LatestTrainer {
 public:
  const Trainer& get(const std::string& name, const Workload& workload,
                     const std::optional<Strategy>& replicas) {
    if (std::exchange(name_, name) != name || !trainer_) {
      trainer_.emplace(workload, workload.batch, replicas);
    }
    return *trainer_;
  }

 private:
  std::string name_;
  std::optional<Trainer> trainer_;
};

}  // namespace

void register_train_steps(const Strategy& replicas) {
  const auto latest = std::make_shared<LatestTrainer>();
  const auto add = [&](const std::string& kind, const Workload& workload,
                       const std::optional<Strategy>& on,
                       ProductPrecision precision = ProductPrecision::float32) {
    const std::string name = kind + "/" + workload.name;
    const auto run = [=](benchmark::State& state) {
      set_product_precision(precision);
      time_steps(state, workload, latest->get(name, workload, on));
      set_product_precision(ProductPrecision::float32);
    };
    keep_in_step(*benchmark::RegisterBenchmark(name.c_str(), run), replicas,
                 workload.batch.elements() > 1000 ? 4 : 2000);
  };
  for (const Workload& workload : workloads()) {
    if (replicas.num_workers() == 1) add("train_step", workload, std::nullopt);
    if (workload.objective == nullptr) add("train_step_mirrored", workload, replicas);
    if (replicas.num_workers() > 1) continue;

    Workload larger = workload;
    larger.batch[0] *= 10;
    add("train_step_x10", larger, std::nullopt);
    add("train_step_bfloat16", workload, std::nullopt, ProductPrecision::bfloat16);
    if (current_device() != "cpu:0") {
      add("train_step_tf32", workload, std::nullopt, ProductPrecision::tensor_float32);
    }

    const auto apart = [&workload](benchmark::State& state) {
      const int threads = num_threads();
      set_num_threads(1);
      const Shape rows = workload.batch.with(0, (workload.batch[0] - 1) / state.threads() + 1);
      time_steps(state, workload, Trainer(workload, rows, std::nullopt));
      set_num_threads(threads);
    };
    const std::string name = std::string("train_step_apart/") + workload.name;
    keep_in_step(
        *benchmark::RegisterBenchmark(name.c_str(), apart)->Threads(replicas.num_replicas()),
        replicas, 0);
  }
}

}  // namespace candor::bench
