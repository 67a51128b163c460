// What a program that links Candor can count on.

#include <omp.h>

#include <cfenv>
#include <csignal>
#include <limits>
#include <thread>

#include "support/support.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace candor::test {
namespace {

Model trained_classifier(int verbose) {
  Sequential model{Input({8, 8, 3}), Conv2D(8, 3), LayerNorm(), ReLU(), Flatten(), Dense(2)};
  model.compile({.optimizer = Adam(), .loss = "mse"});
  Dice dice(1);
  model.fit(dice.tensor({64, 8, 8, 3}), dice.tensor({64, 2}), {.verbose = verbose});
  return model;
}

#ifndef _WIN32
TEST(Host, KeepsItsSignalHandlers) {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < 32; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  trained_classifier(0);
  EXPECT_EQ(handlers(), before);
}
#endif

TEST(Host, KeepsItsThreadsAndFloatingPointSettings) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(3);
  std::fesetround(FE_UPWARD);
  trained_classifier(0);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(omp_get_max_threads(), 3);
  omp_set_num_threads(threads);
  int flushed = 0;
#pragma omp parallel reduction(+ : flushed)
  {
    const volatile float smallest = std::numeric_limits<float>::min();
    flushed += smallest / 2 == 0 ? 1 : 0;
  }
  EXPECT_EQ(flushed, 0);
}

TEST(Host, CanTakeAllOutput) {
  std::string taken;
  set_output_sink([&](std::string_view text) { taken += text; });
  const std::string printed = output_of([] { trained_classifier(1).summary(); });
  set_output_sink({});
  EXPECT_EQ(printed, "");
  for (const char* part : {"training on", "epoch 1/1", "parameters"}) {
    EXPECT_THAT(taken, HasSubstr(part));
  }
  EXPECT_THAT(output_of([] { trained_classifier(2); }), HasSubstr("epoch 1/1"));
}

TEST(Host, CanPredictFromSeveralThreadsAtOnce) {
  const Sequential model{trained_classifier(0), BatchNorm()};
  const Tensor x = Dice(2).tensor({12, 8, 8, 3});
  std::vector<Tensor> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Tensor& result : results) {
      threads.emplace_back([&] {
        for (int size = 1; size <= 12; ++size) result = model.predict(x, {.batch_size = size});
      });
    }
  }
  for (const Tensor& result : results) expect_close(result, model(x, inference));
}

struct AfterEachBatch : Callback {
  explicit AfterEachBatch(std::function<void()> what) : action(std::move(what)) {}
  void on_batch_end(Training&, const Logs&) override { action(); }
  std::function<void()> action;
};

TEST(Host, IsToldWhenAnotherThreadIsTrainingTheModel) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "model";
  const Model model = trained_classifier(0);
  const Tensor x = Dice(1).tensor({32, 8, 8, 3});
  const Tensor y = Dice(2).tensor({32, 2});
  const std::vector<std::function<void()>> calls{
      [&] { model.predict(x); }, [&] { model.evaluate(x, y); }, [&] { model.save(path); },
      [&] { model.load_weights(path); }, [&] { Model(model).fit(x, y, {.verbose = 0}); }};
  AfterEachBatch meddler([&] {
    for (const std::function<void()>& call : calls) {
      call();
    }
    std::thread([&] { EXPECT_NO_THROW(calls.front()()); }).join();
    std::thread([&] { expect_error("model-in-use", {"is in fit"}, calls.back()); }).join();
    std::thread([&] {
      expect_error("model-in-use", {"compile"}, [&] { model.compile({.loss = "mae"}); });
    }).join();
  });
  model.fit(x, y, {.verbose = 0, .callbacks = {meddler}});
  std::thread([&] { EXPECT_NO_THROW(calls.back()()); }).join();

  const auto meddle = [&](const Batch& batch) {
    for (const std::function<void()>& call : calls) {
      std::thread([&] { expect_error("model-in-use", {"is in fit"}, call); }).join();
    }
    return batch;
  };
  model.fit(Dataset(x, y).batch(32).map(meddle), {.verbose = 0});

  model.predict(Dataset(x).batch(32).map([&](const Batch& batch) {
    std::thread([&] { expect_error("model-in-use", {"is in predict"}, calls.back()); }).join();
    return batch;
  }));
}

TEST(Host, GetsAnErrorForAFailedAllocation) {
  const Model model = trained_classifier(0);
  const Dataset greedy =
      Dataset(zeros({4, 8, 8, 3}), zeros({4, 2})).batch(4).map([](const Batch&) -> Batch {
        throw std::bad_alloc();
      });
  expect_error("out-of-memory", {"fit"}, [&] { model.fit(greedy); });
  expect_error("out-of-memory", {"evaluate"}, [&] { model.evaluate(greedy); });
  expect_error("out-of-memory", {"predict"}, [&] { model.predict(greedy.prefetch()); });
  const MirroredStrategy strategy(devices_under_test(2));
  expect_error("out-of-memory", {"replica 0"},
               [&] { strategy.run([](const Context&) { throw std::bad_alloc(); }); });
}

#ifndef _WIN32
/// Expects `use` to be refused in a forked child, and `destroy` to return there.
void expect_refused_after_fork(const std::function<void()>& use,
                               const std::function<void()>& destroy) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      use();
    } catch (const Error& error) {
      destroy();
      _exit(error.code() == "forked-process" ? 0 : 1);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Host, CanForkWhileAStrategyOrAPrefetcherHasThreads) {
  const Tensor x = Dice(1).tensor({8, 2});
  auto model = std::make_unique<Model>(
      MirroredStrategy(cpu_devices(2)).scope([] { return Sequential{Input({2}), Dense(1)}; }));
  const Tensor before = model->predict(x);
  expect_refused_after_fork([&] { model->predict(x); }, [&] { model = nullptr; });
  expect_close(model->predict(x), before);

  auto pass = std::make_unique<Dataset::Iterator>(Dataset(x).batch(1).repeat().prefetch().begin());
  expect_refused_after_fork([&] { ++*pass; }, [&] { pass = nullptr; });
  EXPECT_NO_THROW(++*pass);
}
#endif

}  // namespace
}  // namespace candor::test
