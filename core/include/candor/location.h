#pragma once

namespace candor {

/// A line of the user's program. As a defaulted parameter, it records the line of the call.
struct Location {
  const char* file = nullptr;
  int line = 0;

  // Not std::source_location, which Clang before 16 evaluates at the declaration.
  static constexpr Location current(const char* file = __builtin_FILE(),
                                    int line = __builtin_LINE()) {
    return {file, line};
  }
};

}  // namespace candor
