#include <cstdlib>
#include <memory>
#include <utility>

#include "base/platform.h"

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif
#if __has_include(<cxxabi.h>)
#include <cxxabi.h>
#endif

#ifdef __GLIBCXX__
// NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name for this library's handle.
extern "C" void* __dso_handle;
#endif

namespace candor::detail::platform {

#if defined(__x86_64__) || defined(_M_X64)
FloatState float_state() { return _mm_getcsr(); }
void set_float_state(FloatState state) { _mm_setcsr(state); }

FloatState fast_float_state() {
  constexpr FloatState flush_to_zero = 0x8000;
  constexpr FloatState denormals_are_zero = 0x0040;
  constexpr FloatState all_traps_masked = 0x1F80;
  return all_traps_masked | flush_to_zero | denormals_are_zero;
}
#elif defined(__aarch64__)
FloatState float_state() {
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return static_cast<FloatState>(control);
}

void set_float_state(FloatState state) {
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{state}));
}

FloatState fast_float_state() {
  constexpr FloatState flush_to_zero = 1U << 24;
  return flush_to_zero;
}
#else
FloatState float_state() { return 0; }
void set_float_state(FloatState /*state*/) {}
FloatState fast_float_state() { return 0; }
#endif

void at_thread_exit(void (*call)(void*), void* argument) {
#ifdef __GLIBCXX__
  abi::__cxa_thread_atexit(call, argument, static_cast<void*>(&__dso_handle));
#else
  // This is destroyed only once in the thread's life, so what comes after that is left behind.
  static constinit thread_local bool has_ended = false;
  if (has_ended) return;
  struct Calls : std::vector<std::unique_ptr<void, void (*)(void*)> > {
    ~Calls() { has_ended = true; }
  };
  thread_local Calls calls;
  calls.emplace_back(argument, call);
#endif
}

std::string name_of(const std::type_info& type) {
#if __has_include(<cxxabi.h>)
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name != nullptr ? name.get() : type.name();
#else
  const std::string name = type.name();  // As in "class Net".
  return name.substr(name.find(' ') + 1);
#endif
}

}  // namespace candor::detail::platform
