#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/everywhere.h"

namespace candor::detail::cuda {

/// Divides a number that is not negative by multiplying it, after Granlund and Montgomery (1994).
/// A GPU has no instruction that divides integers.
template <class Integer>
class Divisor {
 public:
  Divisor() = default;
  /// A size of 0 counts as 1, as there is then nothing to divide.
  Divisor(std::int64_t size)
      : size_(static_cast<Integer>(std::max<std::int64_t>(size, 1))),
        shift_(static_cast<int>(std::bit_width(static_cast<Word>(size_ - 1)))),
        factor_(static_cast<Word>((Wide{1} << (bits - 1 + shift_)) / size_ + 1)) {}

  CANDOR_EVERYWHERE Integer size() const { return size_; }

  CANDOR_EVERYWHERE friend Integer operator/(Integer n, const Divisor& by) {
    const auto high = static_cast<Word>(Wide{static_cast<Word>(n) << 1} * by.factor_ >> bits);
    return static_cast<Integer>(high >> by.shift_);
  }
  CANDOR_EVERYWHERE friend Integer operator%(Integer n, const Divisor& by) {
    return n - n / by * by.size_;
  }

  /// Takes the lowest digit off a number in mixed bases.
  CANDOR_EVERYWHERE Integer take_from(Integer& n) const {
    const Integer rest = n / *this;
    const Integer digit = n - rest * size_;
    n = rest;
    return digit;
  }

 private:
  using Word = std::make_unsigned_t<Integer>;
  static constexpr int bits = std::numeric_limits<Word>::digits;
  using Wide = std::conditional_t<bits == 32, std::uint64_t, __uint128_t>;

  Integer size_ = 1;
  int shift_ = 0;
  Word factor_ = (Word{1} << (bits - 1)) + 1;
};

using Divisor32 = Divisor<std::int32_t>;
using Divisor64 = Divisor<std::int64_t>;

}  // namespace candor::detail::cuda
