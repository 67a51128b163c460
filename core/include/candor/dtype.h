#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

namespace candor {

/// Compute is float32. int32 and bool hold labels and masks, and uint8 holds pixels.
enum class DType : std::uint8_t { float32, int32, uint8, boolean };

std::string to_string(DType dtype);

constexpr std::size_t size_of(DType dtype) {
  return dtype == DType::float32 || dtype == DType::int32 ? 4 : 1;
}

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// The dtype in which values of a C++ type are stored.
template <Arithmetic T>
inline constexpr DType dtype_of = std::is_floating_point_v<T>       ? DType::float32
                                  : std::is_same_v<T, bool>         ? DType::boolean
                                  : std::is_same_v<T, std::uint8_t> ? DType::uint8
                                                                    : DType::int32;

}  // namespace candor
