#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "base/everywhere.h"

// A piece of work is a value that travels as its kernel's argument, so it holds no more than 4 KiB.
// It is one of two kinds, and the simulator can run both.
//
//   By items   `work(item)` does one item, on one thread, and shares nothing with the others.
//   By blocks  `work(block, index)` does one block, on `work.threads()` threads. All their effects
//              are inside `block.each([&](int thread, Own& own) {...})`, which ends in a barrier.
//              They share `block.shared`, a `Shared` that starts undefined, and each keeps an
//              `Own`.

#ifdef __CUDA_ARCH__
/// For a loop over an array that has to stay in registers.
#define CANDOR_UNROLL _Pragma("unroll")
#else
#define CANDOR_UNROLL
#endif

namespace candor::detail::cuda {

template <class Kind>
concept BlockWork = requires { typename Kind::Shared; };

/// What work by blocks has, unless it says otherwise.
struct BlockDefaults {
  struct Own {};
  static constexpr int most_threads = 256;
  /// How many must fit on one multiprocessor, which limits their registers.
  static constexpr int resident_blocks = 4;

  CANDOR_EVERYWHERE static int threads() { return most_threads; }
};

/// A thread that takes several elements at once keeps more loads in flight.
constexpr int lanes = 4;

/// Aligned, so that one instruction moves four floats.
template <class T>
struct alignas(16) Lanes : std::array<T, lanes> {};

CANDOR_EVERYWHERE constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

/// Starts to copy `count` floats to shared memory, or zeros if their place is negative.
template <int count>
CANDOR_EVERYWHERE void copy_soon(float* to, const float* array, std::int64_t place) {
  const float* from = place >= 0 ? array + place : array;
#if __CUDA_ARCH__ >= 800
  const auto shared = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared), "l"(from),
               "n"(4 * count), "r"(place >= 0 ? 4 * count : 0));
#else
  struct alignas(4 * count) Floats : std::array<float, count> {};
  *reinterpret_cast<Floats*>(to) = place >= 0 ? *reinterpret_cast<const Floats*>(from) : Floats{};
#endif
}

/// Waits for the thread's own.
CANDOR_EVERYWHERE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace candor::detail::cuda
