#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/site.h"
#include "candor/diagnostics.h"
#include "candor/dtype.h"
#include "candor/shape.h"

namespace candor::detail {

using Findings = std::vector<Diagnostic>;

/// Throws, with the thread's site as the place unless one is given. It is
/// for what the library cannot go past, so silencing the code has no effect.
[[noreturn]] void fail(Diagnostic diagnostic);
/// The same for several, unless there are none.
void fail_if_any(Findings errors);

/// With the place that `fail` would give it.
Diagnostic located(Diagnostic diagnostic);

/// Sends a warning to the sink, once for each place, or throws if its code was made fatal.
void warn(Diagnostic diagnostic);
Diagnostic as_warning(Diagnostic diagnostic);

/// Leaves out the `findings` that are silenced, gives the warnings, and throws the errors together.
void report(Findings findings);

/// The first half of that: gives each its place, and the severity that the user has chosen.
Findings triage(Findings findings);
/// The second half.
void deliver(Findings findings);

bool is_silenced(const std::string& code);

/// While one exists, the thread's warnings are added to `findings` and not given.
class WarningCollector {
 public:
  explicit WarningCollector(Findings* findings);
  WarningCollector(const WarningCollector&) = delete;
  WarningCollector& operator=(const WarningCollector&) = delete;
  ~WarningCollector();

  /// Null if there is none.
  static Findings* current();

 private:
  Findings* outer_;
};

/// Fails with "invalid-argument": "`name` must be `expected`, but is `value`".
[[noreturn]] void reject_argument(std::string_view name, std::string_view expected, double value);

void require_positive(std::string_view name, double value);
void require_non_negative(std::string_view name, double value);
/// At least 0 and below 1.
void require_fraction(std::string_view name, double value);

/// Fails with "invalid-config".
[[noreturn]] void reject_config(std::string message);

struct OptionalPart {
  std::string_view option;    ///< CMake's.
  std::string_view packages;  ///< Debian's.
};

/// Fails with "not-in-build", as `call` needs a part that was left out.
[[noreturn]] void reject_absent(const char* call, const OptionalPart& part, Location where = {});

/// Fails with "unknown-name", offering the nearest of the `known` names of this `kind` of thing.
[[noreturn]] void reject_name(std::string_view kind, std::string_view name,
                              std::span<const std::string_view> known);

/// The entry of `table` with this `.name`, or reject_name.
template <class Table>
const auto& find_by_name(std::string_view kind, std::string_view name, const Table& table) {
  std::vector<std::string_view> known;
  for (const auto& entry : table) {
    if (entry.name == name) return entry;
    known.emplace_back(entry.name);
  }
  reject_name(kind, name, known);
}

/// As in "train.cpp:12".
std::string describe(Location where);
/// As in "'conv2d_5' (train.cpp:12)".
std::string describe(const Origin& layer);
/// As in "1 input" and "2 inputs".
std::string count_of(std::size_t count, std::string_view noun);
/// As in "a, b, c, d and 7 more".
std::string list_of(std::span<const std::string> items);
/// Element `place` of a tensor, as in "[3, 0, 2]".
std::string describe_position(const Shape& shape, std::int64_t place);

template <class T>
struct FormatAsString : fmt::formatter<std::string_view> {
  template <class Context>
  auto format(const T& value, Context& context) const {
    return fmt::format_to(context.out(), "{}", candor::to_string(value));
  }
};

}  // namespace candor::detail

template <>
struct fmt::formatter<candor::Shape> : candor::detail::FormatAsString<candor::Shape> {};
template <>
struct fmt::formatter<candor::DType> : candor::detail::FormatAsString<candor::DType> {};
