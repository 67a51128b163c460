#include <cmath>
#include <fstream>

#include "base/free_memory.h"
#include "mistakes/diagnosis.h"

#ifndef _WIN32
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace candor::test {
namespace {

Model with_function(const Attempt& attempt, const std::function<Tensor(const Tensor&)>& function) {
  Model model = attempt.model({4}, [&]() -> std::vector<Layer> {
    return {Dense(4, {.use_bias = false, .kernel_initializer = "ones"}),
            Lambda(function, {.name = "odd"}), Dense(1)};
  });
  model.compile({.optimizer = SGD({.learning_rate = 1e-3}), .loss = "mse"});
  return model;
}

/// Positive, but for one row, which is `times` the others.
Tensor features_with_odd_row(int row, double times) {
  return (table_of(2).x + 2) * expand_dims(where(arange(64) == row, times, 1.0), 1);
}

TEST(RunMistake, 1ANaNIsTracedToItsOpLayerAndExample) {
  const Tensor x = features_with_odd_row(59, -1);
  const Told told{
      "non-finite",
      "model.fit",
      {"the loss is NaN or infinite at update 4", "log (run_test.cpp:", "odd'", "nan from -",
       "number 11 of the batch", "last finite losses were", "step 4 of epoch 1", "row 59 of x"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const auto function = [&](const Tensor& h) { return log(attempt.fixed ? abs(h) : h); };
    const Model model = with_function(attempt, function);
    model.fit(x, zeros({64}), {.batch_size = 16, .verbose = 0, .shuffle = false});
  });
  expect_stopped({"non-finite", "model.fit", {"row 59 of x"}}, [&](const Attempt& attempt) {
    const auto function = [&](const Tensor& h) { return log(attempt.fixed ? abs(h) : h); };
    const Model model = with_function(attempt, function);
    model.fit(x, zeros({64}), {.batch_size = 16, .verbose = 0});
  });
}

TEST(RunMistake, 1AGradientGoesWrongWhileTheLossIsFinite) {
  const Dataset batches = Dataset(features_with_odd_row(27, 0)).batch(32);
  const Told told{
      "non-finite",
      "Attempt::loop",
      {"the gradient of '", "the gradient of sqrt (run_test.cpp:", "number 27", "epsilon"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const auto function = [&](const Tensor& h) { return sqrt(h + (attempt.fixed ? 1e-6 : 0)); };
    const Model model = with_function(attempt, function);
    Attempt::loop(model, batches, [&](const Batch& rows, const Context&) { return model(rows.x); });
  });
}

TEST(RunMistake, 1ANaNInTheDataOfAHandWrittenLoop) {
  const Told told{"non-finite", "Attempt::loop", {"it is in the data", "number 27", "fill"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const Model model = attempt.model({4}, []() -> std::vector<Layer> {
      return {Dense(4), BatchNorm({.synchronized = true}), Dense(1)};
    });
    const Dataset batches = Dataset(features_with_odd_row(27, attempt.fixed ? 1 : NAN)).batch(32);
    const auto loss = [&](const Batch& rows, const Context&) { return model(rows.x, training); };
    Attempt::loop(model, batches, loss);
  });
}

TEST(RunMistake, 1AMaskOfMinusInfinityIsNotBlamed) {
  const Variable w(Tensor({1.0, -1.0, 2.0}, {1, 3}));
  const Tensor masked = where(Tensor({false, true, true}, {1, 3}) == false, -INFINITY, sqrt(w));
  expect_error("non-finite", {"go wrong is sqrt", "from -1"},
               [&] { SGD().apply(grad(sum(square(softmax(masked))), {w})); });
}

TEST(RunMistake, 1AnOverflowBlamesTheLearningRateAndSparesTheWeights) {
  const Batch data = table_of(3);
  const Sequential model{Input({4}), Dense(1)};
  model.compile({.optimizer = SGD({.learning_rate = 1e6}), .loss = "mse"});
  expect_error("non-finite", {"have grown to", "lower the learning rate"},
               [&] { model.fit(data.x, data.y, {.epochs = 9, .verbose = 0}); });
  for (const float weight : flat_weights(model)) EXPECT_TRUE(std::isfinite(weight));
}

TEST(Watcher, WarnsOfALossThatRunsAway) {
  const Batch data = table_of(3);
  const auto line = []() -> std::vector<Layer> { return {Dense(1)}; };
  const std::vector<std::string> facts{"the loss has grown", "lower the learning rate from "};
  for (const double rate : {1.05, 2.0}) {
    expect_warned({"divergence", "model.fit", facts}, [&](const Attempt& attempt) {
      const Model model = attempt.model({4}, line);
      model.compile(
          {.optimizer = SGD({.learning_rate = attempt.fixed ? 0.1 : rate}), .loss = "mse"});
      model.fit(data.x, data.y, {.batch_size = 64, .epochs = 25, .verbose = 0});
    });
  }
  expect_warned({"divergence", "Attempt::loop", facts}, [&](const Attempt& attempt) {
    const Model model = attempt.model({4}, line);
    const auto loss = [&](const Batch& b, const Context&) { return square(model(b.x) - 1); };
    Attempt::loop(model, Dataset(data).repeat(5).batch(32), loss, attempt.fixed ? 0.1 : 2);
  });
}

TEST(Watcher, WarnsOfADeadLayer) {
  const Batch data = table_of(3);
  const auto make = [](const Attempt& attempt) {
    return attempt.model({4}, [&]() -> std::vector<Layer> {
      const Initializer bias = Constant(attempt.fixed ? 0 : -9);
      return {Dense(16, {.activation = "relu", .bias_initializer = bias, .name = "dim"}), Dense(1)};
    });
  };
  const std::vector<std::string> facts{"dim' (run_test.cpp:", "gives 0", "leaky_relu"};
  expect_warned({"dead-layer", "model.fit", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    model.compile({.loss = "mse"});
    model.fit(data.x, data.y, {.epochs = 5, .verbose = 0});
  });
  expect_warned({"dead-layer", "Attempt::loop", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    const auto loss = [&](const Batch& b, const Context&) { return square(model(b.x) - 1); };
    Attempt::loop(model, Dataset(data).repeat(3).batch(32), loss);
  });
}

TEST(Watcher, WarnsOfPredictionsThatIgnoreTheInput) {
  // The experiments would speak first.
  const WarningActionScope alike("constant-layer");
  const WarningActionScope saturated("saturated-layer");
  const Batch data = table_of(2);
  const Told same{"constant-predictions", "model.fit", {"the same values", "10 steps", "32 rows"}};
  expect_warned(same, [&](const Attempt& attempt) {
    const Model model = attempt.model({4}, [&]() -> std::vector<Layer> {
      const DenseOptions options{.kernel_initializer = attempt.fixed ? "glorot_uniform" : "zeros"};
      return {Dense(4, options), Dense(1, options)};
    });
    model.compile({.loss = "mse"});
    model.fit(data.x, data.y, {.epochs = 5, .verbose = 0});
  });
  expect_warned({"constant-predictions", "model.fit", {"predicts class "}},
                [&](const Attempt& attempt) {
                  const Model model = classifier_for(attempt, 2, "softmax");
                  model.compile({.optimizer = Adam({.learning_rate = attempt.fixed ? 0.03 : 1e-8}),
                                 .loss = sparse_crossentropy});
                  model.fit(data.x + (attempt.fixed ? 0 : 7), data.y, {.epochs = 50, .verbose = 0});
                });
}

TEST(RunMistake, 2AWeightThatCannotFit) {
  const Told told{
      "out-of-memory",
      "attempt.model",
      {"'kernel' of shape (173056, 40960000)", "25.8 TiB", "is free", "'flatten'", "pool"}};
  expect_stopped(told, [](const Attempt& attempt) {
    const auto layers = [&]() -> std::vector<Layer> {
      return {Conv2D(64, 1), Flatten(), Dense(attempt.fixed ? 1 : 40'960'000)};
    };
    attempt.model({52, 52, 1}, layers);
  });
}

#ifndef _WIN32
/// While one exists, the process can grow by only so much.
class MemoryLimit {
 public:
  explicit MemoryLimit(rlim_t mebibytes) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &outer_);
    const rlimit own{pages * getpagesize() + (mebibytes << 20U), outer_.rlim_max};
    setrlimit(RLIMIT_AS, &own);
  }
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit() { setrlimit(RLIMIT_AS, &outer_); }

 private:
  rlimit outer_{};
};

TEST(RunMistake, 2WeightsThatFitOnlyWithoutTheirOptimizer) {
  const Sequential model{Input({4096}),
                         Dense(4096, {.kernel_initializer = "zeros", .name = "big"})};
  model.compile({.optimizer = Adam(), .loss = "mse"});
  const Tensor x = Dice(1).tensor({2, 4096});
  const MemoryLimit limit(150);
  expect_error("out-of-memory",
               {"a training step needs 192.", "128.0 MiB for Adam", "64.0 MiB in 'big'", "pool"},
               [&] { model.fit(x, x, quietly); });
}
#endif

TEST(RunMistake, 2ResultsThatCannotFit) {
  const auto make = [](const Attempt& attempt) {
    return attempt.model({10, 10, 1}, [&]() -> std::vector<Layer> {
      return {Conv2D(4, 1), UpSampling2D(attempt.fixed ? 2 : 20'000, {.name = "zoom"}),
              GlobalAveragePool2D()};
    });
  };
  const Tensor x = Dice(1).tensor({16, 10, 10, 1});
  const std::vector<std::string> facts{"TiB of memory", "is free", "TiB in '", "zoom'",
                                       "smaller batch"};
  expect_stopped({"out-of-memory", "model.fit", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    model.compile({.loss = "mse"});
    model.fit(x, zeros({16, 4}), quietly);
  });
  expect_stopped({"out-of-memory", "predict", facts},
                 [&](const Attempt& attempt) { make(attempt).predict(x); });
}

TEST(FreeMemory, IsTheLeastOfTheMachinesAndTheCgroups) {
  const TemporaryFolder folder;
  const auto free = [&] {
    return detail::cpu::free_memory(folder.path() / "proc", folder.path() / "groups");
  };
  folder.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 500 kB\nSwapFree: 0 kB\n");
  folder.write("proc/self/cgroup", "0::/job/task\n4:memory:/old\n");
  folder.write("groups/job/task/memory.max", "max\n");
  EXPECT_EQ(free(), 512'000);
  folder.write("groups/job/memory.max", "9000\n");
  folder.write("groups/job/memory.current", "5000\n");
  folder.write("groups/job/memory.stat", "anon 2000\ninactive_file 700\nactive_file 300\n");
  EXPECT_EQ(free(), 5000);
  folder.write("groups/memory/old/memory.limit_in_bytes", "4000\n");
  folder.write("groups/memory/old/memory.usage_in_bytes", "1000\n");
  EXPECT_EQ(free(), 3000);
}

}  // namespace
}  // namespace candor::test
