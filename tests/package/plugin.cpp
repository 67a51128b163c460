#include <candor/candor.h>

using namespace candor;

/// Learns y = 3x, through kernels that run on several threads, and returns the slope.
extern "C" float learn_slope() {
  const Sequential model{Input({1}), Dense(1)};
  model.compile({.optimizer = SGD({.learning_rate = 0.2}), .loss = "mse"});
  const Tensor x = random_normal({100'000, 1});
  for (int step = 0; step < 30; ++step) model.train_on_batch(x, 3 * x);
  return model.get_weights().front().item();
}
