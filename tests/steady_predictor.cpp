// Counts what a Predictor's calls allocate. It is a program by itself, as it replaces glibc's
// malloc.

#include <candor/candor.h>

#include <atomic>
#include <iostream>

namespace {
std::atomic<long> allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" void* malloc(std::size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

int main() {
  using namespace candor;
  const Sequential policy{Dense(64, {.activation = "tanh"}), Dense(4, {.activation = "softmax"})};
  const Sequential text{Embedding(100, 64), TransformerBlock(4, 256), GRU(32)};
  std::array predictors{Predictor(policy, zeros({1, 17})),
                        Predictor(ResNet20({32, 32, 3}), random_uniform({1, 32, 32, 3})),
                        Predictor(text, random_integers({1, 40}, 0, 100))};
  const long for_making = allocations.exchange(0);
  for (Predictor& predictor : predictors) {
    for (int call = 0; call < 100; ++call) predictor.run();
  }
  const long for_calls = allocations;
  std::cout << for_making << " allocations to make them, and " << for_calls << " in their calls\n";
  return for_making > 0 && for_calls == 0 ? 0 : 1;
}
