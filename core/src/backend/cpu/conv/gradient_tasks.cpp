#include "backend/cpu/conv/gradient_tasks.h"

#include <cmath>

namespace candor::detail::cpu {
namespace {

/// At least those of the cut.
std::int64_t shares_for(const GradientCut& cut, std::int64_t parts, std::int64_t pixels) {
  // A task adds about 128 pixels at a time to its sums, which would drift if it went on for long.
  const std::int64_t for_accuracy = divide_up(pixels, cut.shares << 20);
  // Several for each thread, where a share's own gradient costs little beside its pixels.
  constexpr std::int64_t least_pixels = 4096;
  const bool has_enough = parts == 1 || cut.pieces() >= 4 * parts;
  const std::int64_t for_helping =
      has_enough ? 1 : std::clamp<std::int64_t>(pixels / cut.shares / least_pixels, 1, 8);
  return cut.shares * std::max(for_accuracy, for_helping);
}

}  // namespace

GradientCut GradientCut::cheapest(const Partition& threads, std::array<std::int64_t, 2> matrix,
                                  std::array<std::int64_t, 2> largest_piece, Costs costs) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  // As even as whole blocks of accumulators allow.
  const auto side = [&](int axis, std::int64_t halvings, std::int64_t unit) {
    const std::int64_t pieces = divide_up(matrix[axis], largest_piece[axis]) << halvings;
    return std::min(
        {round_up(divide_up(matrix[axis], pieces), unit), matrix[axis], largest_piece[axis]});
  };
  GradientCut best{};
  double least = HUGE_VAL;
  for (std::int64_t halvings = 0; halvings <= (threads.parts() > 1 ? 4 : 0); ++halvings) {
    GradientCut cut{matrix, side(0, (halvings + 1) / 2, cache_line),
                    side(1, halvings / 2, 4 * cache_line), 1};
    const double piece = costs.for_each_weight * real(cut.rows * cut.columns) +
                         costs.for_each_line * real(cut.rows + cut.columns);
    for (; cut.shares <= threads.parts(); ++cut.shares) {
      const double turns = real(divide_up(cut.pieces() * cut.shares, threads.parts()));
      const double copies = real((cut.shares - 1) * matrix[0] * matrix[1]) / threads.parts();
      const double cost = turns * piece / real(cut.shares) + copies * costs.for_each_copy;
      if (cost >= least) continue;
      least = cost;
      best = cut;
    }
  }
  return best;
}

GradientTasks::GradientTasks(Partition threads, const GradientCut& cut, const Convolution& c,
                             std::int64_t own_floats)
    : threads_(threads),
      shares_(shares_for(cut, threads.parts(), c.y.without(-1).elements())),
      own_floats_(round_up(own_floats, cache_line)),
      weights_(c.weights(), shares_),
      share_floats_(round_up(weights_.count(), cache_line)) {
  Range{0, cut.matrix[0]}.in_blocks(cut.rows, [&](Range down) {
    Range{0, cut.matrix[1]}.in_blocks(cut.columns,
                                      [&](Range across) { pieces_.push_back({down, across}); });
  });
}

void GradientTasks::add_shares(const float* others, float* result) const {
  constexpr std::int64_t in_cache = 2048;
  weights_.run([&](int, std::int64_t begin, std::int64_t end) {
    Range{begin, end}.in_blocks(in_cache, [&](Range some) {
      for (std::int64_t other = 0; other < shares_ - 1; ++other) {
        const std::array<Lane<float>, 2> terms{
            {{result + some.begin}, {others + other * share_floats_ + some.begin}}};
        loops().map(Function::add, terms.data(), result + some.begin, some.size());
      }
    });
  });
}

}  // namespace candor::detail::cpu
