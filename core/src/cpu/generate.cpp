#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "cpu/kernels.h"
#include "cpu/parallel.h"
#include "random/stream.h"

// Kernels that make values from nothing but their positions.

namespace candor::detail::cpu {
namespace {

using Four = std::array<float, 4>;

/// The top 24 bits, which a float holds exactly, in [0, 1).
float unit(std::uint32_t bits) { return static_cast<float>(bits >> 8) * 0x1p-24F; }

Four uniforms(const PhiloxBlock& bits) {
  return {unit(bits[0]), unit(bits[1]), unit(bits[2]), unit(bits[3])};
}

/// The Box-Muller transform, twice.
Four normals(const PhiloxBlock& bits) {
  Four values{};
  for (int i = 0; i < 4; i += 2) {
    const float radius = std::sqrt(-2 * std::log(1 - unit(bits[i])));
    const float angle = 2 * std::numbers::pi_v<float> * unit(bits[i + 1]);
    values[i] = radius * std::cos(angle);
    values[i + 1] = radius * std::sin(angle);
  }
  return values;
}

Four draw(Distribution distribution, RandomKey key, std::uint64_t group) {
  const PhiloxBlock bits = philox(key.seed, group, key.draw);
  if (distribution == Distribution::uniform) return uniforms(bits);
  Four values = normals(bits);
  if (distribution == Distribution::normal) return values;
  // Each retry has a counter of its own, far above any group's.
  const auto is_outside = [](float value) { return std::abs(value) > 2; };
  for (std::uint64_t retry = 1; std::ranges::any_of(values, is_outside); ++retry) {
    const Four again = normals(philox(key.seed, group + (retry << 52), key.draw));
    for (int i = 0; i < 4; ++i) values[i] = is_outside(values[i]) ? again[i] : values[i];
  }
  return values;
}

}  // namespace

Kernel make_iota(const Instruction& instruction) {
  return {[count = instruction.outputs[0].elements()](const Operands& io) {
    std::iota(io.out<std::int32_t>(), io.out<std::int32_t>() + count, 0);
  }};
}

Kernel make_random(const Instruction& instruction) {
  const std::int64_t count = instruction.outputs[0].elements();
  const Partition groups(divide_up(count, 4) + 1, 32);  // The first may begin before the tensor.
  return {[=, distribution = instruction.get<Distribution>()](const Operands& io) {
    DrawInput input{};
    std::memcpy(&input, io.inputs[0], sizeof input);
    groups.for_each([&](std::int64_t group) {
      const std::int64_t start = 4 * group - input.first % 4;
      const Four values = draw(distribution, input.key, input.first / 4 + group);
      for (std::int64_t i = std::max<std::int64_t>(start, 0); i < std::min(start + 4, count); ++i) {
        io.out()[i] = values[i - start];
      }
    });
  }};
}

}  // namespace candor::detail::cpu
