#pragma once

#include "backend/cuda/work/formulas.h"

// A merge sort in which each value finds its own rank, and the work that needs values in order.

namespace candor::detail::cuda {

/// A value, in bits that sort as it does, and then its position. So no two are equal.
struct alignas(16) SortKey {
  std::uint64_t bits;
  std::int64_t position;

  CANDOR_EVERYWHERE bool operator<(const SortKey& other) const {
    return bits != other.bits ? bits < other.bits : position < other.position;
  }
};

/// NaN comes last, and the two zeros are alike.
template <class T>
CANDOR_EVERYWHERE std::uint64_t sortable_bits(T value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(value) ^ sign;
  } else {
    const double wide = value;
    std::uint64_t bits = 0;
    if (value != 0 && !is_nan(value)) memcpy(&bits, &wide, sizeof bits);
    return value >= 0 ? bits | sign : ~bits;
  }
}

/// How many of some sorted keys are below `key`.
CANDOR_EVERYWHERE std::int64_t count_below(const SortKey* keys, std::int64_t count, SortKey key) {
  std::int64_t low = 0;
  while (low < count) {
    const std::int64_t middle = (low + count) / 2;
    if (keys[middle] < key) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

/// The lines along the middle axis of (outer, length, inner).
struct Lines {
  Divisor64 length;
  Divisor64 inner;

  /// Where an element of (lines, length) lies.
  CANDOR_EVERYWHERE std::int64_t place_of(std::int64_t line, std::int64_t position) const {
    const std::int64_t column = inner.take_from(line);
    return (line * length.size() + position) * inner.size() + column;
  }
};

/// An item is a key.
struct MakeKeys {
  Lines lines;
  const void* values;
  DType dtype;
  bool descending;
  SortKey* keys;

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const std::int64_t position = item % lines.length;
    const std::uint64_t bits = with_type(dtype, [&]<class T>(T) {
      return sortable_bits(
          static_cast<const T*>(values)[lines.place_of(item / lines.length, position)]);
    });
    keys[item] = {descending ? ~bits : bits, position};
  }
};

/// Merges the sorted runs of each line, `fan` at a time. An item is a key.
struct MergeRuns {
  static constexpr int fan = 8;

  Divisor64 length;
  std::int64_t run;  ///< A power of two.
  const SortKey* from;
  SortKey* to;

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const std::int64_t position = item % length;
    const std::int64_t first = item - (position & (fan * run - 1));
    const std::int64_t line_end = item - position + length.size();
    std::int64_t rank = 0;
    for (std::int64_t at = first; at < first + fan * run && at < line_end; at += run) {
      rank += count_below(from + at, line_end - at < run ? line_end - at : run, from[item]);
    }
    to[first + rank] = from[item];
  }
};

/// An argsort's result, which may have only the first positions of each line. An item is one.
struct SortedPositions {
  Lines lines;
  std::int64_t length;  ///< Of the keys' lines.
  const SortKey* keys;
  std::int32_t* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const std::int64_t rank = lines.length.take_from(item);
    out[lines.place_of(item, rank)] =
        static_cast<std::int32_t>(keys[item * length + rank].position);
  }
};

/// For each of some values, the first position that has it. An item is a key.
struct FirstOccurrences {
  const SortKey* keys;
  std::int32_t* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const SortKey first = keys[count_below(keys, item, {keys[item].bits, 0})];
    out[keys[item].position] = static_cast<std::int32_t>(first.position);
  }
};

/// An item is an element of (outer, sorted picks, inner). The first pick of an entry adds up all
/// of them, so the sums have one order and no races. Or it stores the last.
template <class T>
struct Scatter {
  std::int64_t entries;
  Divisor64 picks;
  Divisor64 inner;
  const T* updates;
  const std::int32_t* indices;
  const SortKey* keys;
  T* out;
  bool adds;

  CANDOR_EVERYWHERE void operator()(std::int64_t slab) const {
    const std::int64_t column = inner.take_from(slab);
    const std::int64_t first = picks.take_from(slab);
    const auto is_same = [&](std::int64_t k) { return keys[k].bits == keys[first].bits; };
    const std::int64_t index = indices[keys[first].position];
    if (index < 0 || index >= entries || (first > 0 && is_same(first - 1))) return;
    const bool is_alone = first + 1 == picks.size() || !is_same(first + 1);
    const std::int64_t end =
        is_alone ? first + 1 : count_below(keys, picks.size(), {keys[first].bits, picks.size()});
    T* entry = out + (slab * entries + index) * inner.size() + column;
    const auto update = [&](std::int64_t k) {
      return updates[(slab * picks.size() + keys[k].position) * inner.size() + column];
    };
    T total = adds ? *entry : update(end - 1);
    for (std::int64_t k = first; adds && k < end; ++k) total += update(k);
    *entry = total;
  }
};

}  // namespace candor::detail::cuda
