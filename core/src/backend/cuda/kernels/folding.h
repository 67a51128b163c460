#pragma once

#include <algorithm>
#include <bit>

#include "backend/cuda/kernels/kernels.h"

// How reductions are shared among threads. It depends on the shapes and the model of GPU alone.

namespace candor::detail::cuda {

/// The power of two that is at least `count`.
inline int bits_for(std::int64_t count) {
  return static_cast<int>(
      std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1) - 1)));
}

/// Gives each of some rows a team.
template <class Rule>
void launch_rows(const Launcher& gpu, const Rule& rule, std::int64_t rows, std::int64_t length) {
  const int terms_each = rows * length > 16 * gpu.resident_threads() ? 16 : 4;
  const Teams<Rule> teams{
      {}, rule, rows, std::min(bits_for(divide_up(length, terms_each)), 8), true};
  gpu.launch(teams.blocks(), teams);
}

struct FoldTeams {
  FoldTeams(const Folding& shape, const Launcher& gpu) {
    const std::int64_t results = std::max<std::int64_t>(shape.outer * shape.inner, 1);
    // A block reads at least 16 neighbouring values, so a team on a row is never narrower.
    const int widest = 8 - std::min(bits_for(shape.inner), 4);
    const int for_the_gpu = bits_for(gpu.resident_threads() / results);
    size_bits = std::min({widest, bits_for(divide_up(shape.folded, 4)),
                          std::max(for_the_gpu, shape.inner == 1 ? 5 : 0)});
    // A second launch takes about as long as so many terms.
    constexpr std::int64_t most_in_one_part = 32;
    const std::int64_t terms_each = shape.folded >> size_bits;
    if (terms_each <= most_in_one_part) return;
    parts = std::clamp<std::int64_t>(gpu.resident_threads() / (results << size_bits), 1,
                                     terms_each / 8);
  }

  int size_bits;
  std::int64_t parts = 1;
};

/// Folds with the rule that `rule_for(operands)` gives.
template <class RuleFor>
Kernel make_fold(const Folding& shape, Launcher& gpu, RuleFor rule_for) {
  using Rule = std::invoke_result_t<RuleFor, const Operands&>;
  using Total = typename Rule::Total;
  const std::int64_t results = shape.outer * shape.inner;
  const FoldTeams cut(shape, gpu);
  const auto run = [=, &gpu](const Operands& io) {
    auto* partial = reinterpret_cast<Total*>(io.scratch);
    const Teams<Fold<Rule>> teams{{},
                                  {rule_for(io), shape.folded, shape.inner, cut.parts, partial},
                                  results * cut.parts,
                                  cut.size_bits,
                                  shape.inner == 1};
    gpu.launch(teams.blocks(), teams);
    if (cut.parts > 1) {
      launch_rows(gpu, Gathered<Rule>{teams.rule.rule, cut.parts, partial}, results, cut.parts);
    }
  };
  return {run, cut.parts > 1 ? results * cut.parts * sizeof(Total) : 0};
}

}  // namespace candor::detail::cuda
