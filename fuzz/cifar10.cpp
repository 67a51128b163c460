#include "cifar10.h"

#include "fuzz.h"

namespace candor::fuzz {

// A real file has 10,000, which would leave time for a few runs a second.
constexpr std::int64_t records = 2;

std::vector<std::string> seeds() { return {std::string(records * 3073, '\7')}; }

void parse(const Trial& input) {
  detail::InputFile file(input.path);
  detail::read_cifar10_files({&file, 1}, records).x.to_vector();
}

}  // namespace candor::fuzz
