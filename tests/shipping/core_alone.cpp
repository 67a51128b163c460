#include <candor/device.h>
#include <candor/ops.h>
#include <candor/random.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/atomic_file.h"

// What differs between systems is all in the core, which is the quickest part to build.

using namespace candor;

namespace {

bool multiplies_as_a_naive_loop() {
  constexpr int side = 150;  // Enough for several threads, and no whole number of vectors.
  const Tensor a = random_normal({side, side});
  const std::vector<float> values = a.to_vector();
  const std::vector<float> product = matmul(a, a).to_vector();
  for (int at = 0; at < side * side; ++at) {
    double sum = 0;
    for (int k = 0; k < side; ++k) {
      sum += values[at / side * side + k] * values[k * side + at % side];
    }
    if (!(std::abs(product[at] - sum) < 1e-3)) return false;
  }
  return true;
}

bool replaces_a_file() {
  detail::write_atomically("caf\u00E9/file", "the first");
  detail::write_atomically("caf\u00E9/file", "second");
  std::string content;
  std::getline(std::ifstream(std::filesystem::path(u8"caf\u00E9/file")), content);
  return content == "second";
}

}  // namespace

int main() try {
  std::cout << describe_device() << '\n';
  if (!multiplies_as_a_naive_loop()) return 1;
  return replaces_a_file() ? 0 : 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
