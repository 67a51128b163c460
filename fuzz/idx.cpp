#include "candor/readers.h"
#include "fuzz.h"

namespace candor::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> files;
  for (const auto& [type, size] :
       {std::pair<char, int>{0x08, 1}, {0x09, 1}, {0x0B, 2}, {0x0C, 4}, {0x0D, 4}, {0x0E, 8}}) {
    const std::string two_by_three{0, 0, type, 2, 0, 0, 0, 2, 0, 0, 0, 3};
    files.push_back(two_by_three + std::string(6 * size, '\1'));
  }
  return files;
}

void parse(const Trial& input) { load_idx(input.path).to_vector(); }

}  // namespace candor::fuzz
