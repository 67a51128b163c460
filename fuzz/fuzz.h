#pragma once

#include <string>
#include <string_view>
#include <vector>

// What each fuzzer defines. Run one as `fuzz_npy CORPUS_FOLDER -max_total_time=60`.

namespace candor::fuzz {

struct Trial {
  std::string_view bytes;
  std::string path;  ///< Of a file that holds them.
};

/// Valid inputs to start from. They are written into the corpus folder, which is made if need be.
std::vector<std::string> seeds();

/// It may throw a candor::Error. Any other exception, or the code "internal", is a bug.
void parse(const Trial& input);

}  // namespace candor::fuzz
