#pragma once

#include "backend/cuda/work/block.h"

namespace candor::detail::cuda {

/// One thread of a team, which takes every `of`th term from its `number` on.
struct Member {
  int number;
  int of;
};

/// Gives each item a team of threads. The Rule says what `part` of a Total each member works out,
/// how two totals `join`, and how each member, given the whole, does its share to `finish` the
/// item. Totals join in one order and with no atomics, so a sum is the same on every run.
template <class Rule>
struct Teams : BlockDefaults {
  using Total = typename Rule::Total;
  using Shared = std::array<Total, most_threads>;

  Rule rule;
  std::int64_t items;
  int size_bits;  ///< A team has 2 to this power members.
  /// Whether neighbouring threads are in one team, as suits an item that is a row, or have
  /// neighbouring items, as suits columns.
  bool along_rows;

  std::int64_t blocks() const { return divide_up(items, most_threads >> size_bits); }

  template <class Block>
  CANDOR_EVERYWHERE void operator()(Block& block, std::int64_t index) const {
    static_assert(most_threads == 1 << 8);
    const int size = 1 << size_bits;
    const int teams = most_threads >> size_bits;
    const int spacing = along_rows ? 1 : teams;
    const auto for_members = [&](auto body) {
      block.each([&](int thread, Own&) {
        const int team = along_rows ? thread >> size_bits : thread & (teams - 1);
        const int member = along_rows ? thread & (size - 1) : thread >> (8 - size_bits);
        const std::int64_t item = index * teams + team;
        if (item < items) body(item, Member{member, size}, &block.shared[thread]);
      });
    };
    for_members([&](std::int64_t item, Member me, Total* own) { *own = rule.part(item, me); });
    for (int half = size / 2; half > 0; half /= 2) {
      for_members([&](std::int64_t, Member me, Total* own) {
        if (me.number < half) *own = rule.join(*own, own[half * spacing]);
      });
    }
    for_members([&](std::int64_t item, Member me, const Total* own) {
      rule.finish(item, me, own[-me.number * spacing]);
    });
  }
};

}  // namespace candor::detail::cuda
