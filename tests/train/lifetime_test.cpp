#include <cstdlib>
#include <optional>
#include <thread>

#include "runtime/step.h"
#include "support/support.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

// Candor at the edges of a thread's and a process's life, and in loops that never end a step.

namespace candor::test {
namespace {

Model doubler() { return Sequential{Input({64}), Dense(64, {.kernel_initializer = Constant(2)})}; }

bool predicts_rightly(const Model& model) {
  return mean(model.predict(ones({512, 64}))).item() == 128;
}

TEST(Lifetime, AThreadLocalsDestructorCanCompute) {
#ifdef __MINGW32__
  GTEST_SKIP() << "MinGW's GCC frees any thread_local before it runs its destructor";
#endif
  struct Session {
    std::optional<Model> model;
    bool* is_right = nullptr;
    ~Session() { *is_right = model && predicts_rightly(*model); }
  };
  bool is_right = false;
  std::thread([&] {
    thread_local Session session;
    session.is_right = &is_right;
    session.model = doubler();
    predicts_rightly(*session.model);
  }).join();
  EXPECT_TRUE(is_right);
}

#ifndef _WIN32
TEST(Lifetime, AForkedChildComputesAndSoDoesItsExitHandler) {
  static const Model model = doubler();
  const int threads = num_threads();
  set_num_threads(2);
  ASSERT_TRUE(predicts_rightly(model));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    if (!predicts_rightly(model)) _exit(1);
    static_cast<void>(std::atexit([] { _exit(predicts_rightly(model) ? 0 : 2); }));
    std::exit(3);
  }
  set_num_threads(threads);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

TEST(Lifetime, AModelsOpsDoNotKeepItsFirstWeights) {
  const Model model = [] {
    const Tensor x = Input({2});
    return Model(x, Dense(2)(x) + x);
  }();
  const Variable kernel = model.variables().front();
  const std::weak_ptr<detail::Node> first = detail::node_of(kernel.value());
  kernel.assign(ones({2, 2}));
  end_step();
  EXPECT_TRUE(first.expired());
}

TEST(Lifetime, CallsInTrainingModeDoNotKeepTheirBatches) {
  const Sequential model{Input({2}), BatchNorm({.momentum = 0.99})};
  std::weak_ptr<detail::Node> first;
  for (int step = 0; step < 100; ++step) {
    const Tensor batch({1., 1., 3., 3.}, {2, 2});
    if (step == 0) first = detail::node_of(batch);
    model(batch, training).to_vector();
  }
  EXPECT_TRUE(first.expired());
  end_step();
  expect_values(model.get_weights()[2], std::vector(2, 2 - 2 * std::pow(0.99, 100)), 1e-5);
}

}  // namespace
}  // namespace candor::test
