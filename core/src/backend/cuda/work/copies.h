#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backend/cuda/work/divisor.h"
#include "backend/cuda/work/several.h"
#include "backend/math/elements.h"
#include "backend/math/indexing.h"

// Work that moves values.

namespace candor::detail::cuda {

struct Copy {
  /// One instruction moves it.
  struct alignas(16) Block {
    std::array<std::byte, 16> bytes;
  };
  struct alignas(4) Word {
    std::array<std::byte, 4> bytes;
  };

  const void* from;
  void* to;
  std::int64_t bytes;

  std::int64_t items() const { return (bytes + 15) / 16; }

  CANDOR_EVERYWHERE void operator()(std::int64_t block) const {
    const std::int64_t begin = 16 * block;
    const std::int64_t end = begin + 16 < bytes ? begin + 16 : bytes;
    const std::uintptr_t bits =
        reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to) | end;
    if (bits % sizeof(Block) == 0) {
      in_units_of<Block>(begin, end);
    } else if (bits % sizeof(Word) == 0) {
      in_units_of<Word>(begin, end);
    } else {
      in_units_of<std::byte>(begin, end);
    }
  }

  template <class Unit>
  CANDOR_EVERYWHERE void in_units_of(std::uint64_t begin, std::uint64_t end) const {
    for (std::uint64_t i = begin / sizeof(Unit); i < end / sizeof(Unit); ++i) {
      static_cast<Unit*>(to)[i] = static_cast<const Unit*>(from)[i];
    }
  }
};
using Copies = Several<Copy, 120>;

/// A few bytes from the host, such as a learning rate, that need no transfer of their own.
struct Literal {
  static constexpr std::size_t most_bytes = 32;

  std::byte* to;
  std::int64_t size;
  std::array<std::byte, most_bytes> bytes;

  std::int64_t items() const { return size; }
  CANDOR_EVERYWHERE void operator()(std::int64_t i) const { to[i] = bytes[i]; }
};
using Literals = Several<Literal, 32>;

/// The upper half of a float32.
struct Bfloat16 {
  std::uint16_t bits;
};

template <class T>
CANDOR_EVERYWHERE void convert(T from, T& to) {
  to = from;
}

/// To the nearest, and from a tie to the even one.
CANDOR_EVERYWHERE void convert(float from, Bfloat16& to) {
  std::uint32_t bits = 0;
  memcpy(&bits, &from, sizeof bits);
  bits = is_nan(from) ? 0x7FC0'0000 : bits + 0x7FFF + (bits >> 16 & 1);
  to.bits = static_cast<std::uint16_t>(bits >> 16);
}

CANDOR_EVERYWHERE void convert(Bfloat16 from, float& to) {
  const std::uint32_t bits = std::uint32_t{from.bits} << 16;
  memcpy(&to, &bits, sizeof to);
}

/// A StridedIndex that divides quickly.
class Scattered {
 public:
  Scattered(const Shape& shape, const Strides& strides) {
    const StridedIndex index(shape, strides);
    std::ranges::copy(index.sizes, sizes_.begin());
    steps_ = index.steps;
    offset_ = index.offset;
  }

  CANDOR_EVERYWHERE std::int64_t operator()(std::int64_t position) const {
    std::int64_t at = offset_;
    for (int axis = 0; position > 0; ++axis) at += sizes_[axis].take_from(position) * steps_[axis];
    return at;
  }

 private:
  std::array<Divisor64, Shape::max_rank> sizes_;
  std::array<std::int64_t, Shape::max_rank> steps_;
  std::int64_t offset_;
};

/// Between a whole array and some places in another. An item is an element of the whole one.
template <class Whole, class Larger = Whole>
struct StridedCopy {
  Scattered index;
  Whole* whole;
  Larger* larger;
  bool reads_larger;
  bool adds = false;  ///< To what is in those places. Only for floats.

  CANDOR_EVERYWHERE void operator()(std::int64_t i) const {
    if (reads_larger) {
      convert(larger[index(i)], whole[i]);
    } else if (adds) {
      if constexpr (std::is_floating_point_v<Larger>) {
        larger[index(i)] += whole[i];
      }
    } else {
      convert(whole[i], larger[index(i)]);
    }
  }
};

/// An item is an element of the result. An index out of range, which a check reports, gives 0.
template <class T>
struct Gather {
  std::int64_t entries;
  Divisor64 picks;
  Divisor64 inner;
  const T* values;
  const std::int32_t* indices;
  T* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t i) const {
    std::int64_t slab = i;
    const std::int64_t column = inner.take_from(slab);
    const std::int64_t index = indices[picks.take_from(slab)];
    const bool exists = index >= 0 && index < entries;
    out[i] = exists ? values[(slab * entries + index) * inner.size() + column] : T{0};
  }
};

}  // namespace candor::detail::cuda
