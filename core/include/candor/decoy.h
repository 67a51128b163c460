#pragma once

// GCC 12 does not name an unknown designated initializer. Option structs therefore carry fields of
// these types under the names that people reach for by mistake; setting one does not compile.

namespace candor::decoy {

template <class>
inline constexpr bool never = false;

struct Lr {
  Lr() = default;
  template <class T>
  Lr(const T& /*value*/) {
    static_assert(never<T>,
                  "there is no such option here: set the rate on the optimizer, as in "
                  "Adam({.learning_rate = 1e-4})");
  }
};

struct Metric {
  Metric() = default;
  template <class... T>
  Metric(const T&... /*values*/) {
    static_assert(never<void(T...)>,
                  "there is no option 'metric': write .metrics = {\"accuracy\"}");
  }
};

}  // namespace candor::decoy
