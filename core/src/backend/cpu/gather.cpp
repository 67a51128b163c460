#include <algorithm>
#include <cstring>
#include <span>

#include "backend/cpu/indices.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"

namespace candor::detail::cpu {
namespace {

/// The table as (outer, entries, inner), and the picks from it as (outer, picks, inner).
struct Lookup {
  std::int64_t outer;
  std::int64_t entries;
  std::int64_t picks;
  std::int64_t inner;

  Lookup(const Shape& table, const Instruction& instruction)
      : outer(extent(table, 0, instruction.get<Axis>().index)),
        entries(table[instruction.get<Axis>().index]),
        picks(instruction.inputs[1].elements()),
        inner(extent(table, instruction.get<Axis>().index + 1, table.rank())) {}

  const std::int32_t* checked_indices(const Operands& io) const {
    check_indices({io.in<std::int32_t>(1), static_cast<std::size_t>(picks)}, entries);
    return io.in<std::int32_t>(1);
  }
};

/// `bytes` may be a constant's type, with which a short copy is no call.
template <class Bytes>
Kernel gather_rows(const Lookup& lookup, Bytes bytes) {
  const Partition rows(lookup.outer * lookup.picks, lookup.inner + 8);
  return {[=](const Operands& io) {
    const std::int32_t* indices = lookup.checked_indices(io);
    rows.run([&](int, std::int64_t begin, std::int64_t end) {
      const std::byte* table = io.in<std::byte>(0) + begin / lookup.picks * lookup.entries * bytes;
      std::int64_t pick = begin % lookup.picks;
      for (std::int64_t row = begin; row < end; ++row) {
        std::memcpy(io.out<std::byte>() + row * bytes, table + indices[pick] * bytes, bytes);
        if (++pick < lookup.picks) continue;
        pick = 0;
        table += lookup.entries * bytes;
      }
    });
  }};
}

/// Each thread has its own rows of the tables, and so goes through all the picks.
template <class T>
Kernel scatter_rows(const Instruction& instruction) {
  const Lookup lookup(instruction.outputs[0].shape, instruction);
  const bool has_base = instruction.inputs.size() == 3;
  const Partition rows(lookup.outer * lookup.entries,
                       lookup.inner * ((has_base ? 0 : 1) + lookup.picks / lookup.entries));
  Kernel kernel{[=](const Operands& io) {
    const std::int32_t* indices = lookup.checked_indices(io);
    const std::int64_t inner = lookup.inner;
    rows.run([&](int, std::int64_t begin, std::int64_t end) {
      if (!has_base) {
        std::fill(io.out<T>() + begin * inner, io.out<T>() + end * inner, T{0});
      } else if (io.outputs[0] != io.inputs[2]) {
        std::copy(io.in<T>(2) + begin * inner, io.in<T>(2) + end * inner,
                  io.out<T>() + begin * inner);
      }
      for (std::int64_t outer = begin / lookup.entries; outer * lookup.entries < end; ++outer) {
        for (std::int64_t pick = 0; pick < lookup.picks; ++pick) {
          const std::int64_t row = outer * lookup.entries + indices[pick];
          if (row < begin || row >= end) continue;
          const T* update = io.in<T>(0) + (outer * lookup.picks + pick) * inner;
          T* entry = io.out<T>() + row * inner;
          for (std::int64_t i = 0; i < inner; ++i) entry[i] += update[i];
        }
      }
    });
  }};
  if (has_base) kernel.overwritable = {2};
  return kernel;
}

/// See Fused::table_rows. The sums have the order that they would have in the table.
Kernel sum_picked_rows(const Instruction& instruction) {
  const std::int64_t entries = instruction.fused.table_rows;
  const Lookup lookup(instruction.outputs[0].shape.with(0, entries), instruction);
  const auto run = [=](const Operands& io) {
    const std::int32_t* indices = lookup.checked_indices(io);
    const std::span picks(reinterpret_cast<std::int64_t*>(io.scratch), lookup.picks);
    for (std::int64_t i = 0; i < lookup.picks; ++i) picks[i] = std::int64_t{indices[i]} << 32 | i;
    std::ranges::sort(picks);
    auto* places = io.out<std::int32_t>(1);
    std::fill_n(places, lookup.picks, static_cast<std::int32_t>(entries));
    std::fill_n(io.out(), lookup.picks * lookup.inner, 0.0F);
    std::int64_t row = -1;
    for (const std::int64_t pick : picks) {
      const auto place = static_cast<std::int32_t>(pick >> 32);
      if (row < 0 || places[row] != place) places[++row] = place;
      float* sum = io.out() + row * lookup.inner;
      std::transform(sum, sum + lookup.inner, io.in(0) + (pick & 0xFFFF'FFFF) * lookup.inner, sum,
                     std::plus());
    }
  };
  return {run, lookup.picks * sizeof(std::int64_t), {}, "picked rows"};
}

}  // namespace

Kernel make_gather(const Instruction& instruction) {
  const Lookup lookup(instruction.inputs[0].shape, instruction);
  // Those of a number, and of a grey or coloured pixel.
  switch (const std::size_t bytes = lookup.inner * size_of(instruction.outputs[0].dtype)) {
    case 1: return gather_rows(lookup, std::integral_constant<std::size_t, 1>());
    case 3: return gather_rows(lookup, std::integral_constant<std::size_t, 3>());
    case 4: return gather_rows(lookup, std::integral_constant<std::size_t, 4>());
    case 12: return gather_rows(lookup, std::integral_constant<std::size_t, 12>());
    default: return gather_rows(lookup, bytes);
  }
}

Kernel make_scatter_add(const Instruction& instruction) {
  if (instruction.fused.table_rows > 0) return sum_picked_rows(instruction);
  return visit_real(instruction.outputs[0].dtype,
                    [&]<class T>(T) { return scatter_rows<T>(instruction); });
}

}  // namespace candor::detail::cpu
