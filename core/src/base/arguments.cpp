#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/argument_advice.h"
#include "base/open_sizes.h"
#include "base/report.h"

namespace candor::detail {
namespace {

/// Levenshtein's distance, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void reject_argument(std::string_view name, std::string_view expected, double value) {
  if (value >= least_symbol && value < 0x1p53 && is_open(static_cast<std::int64_t>(value))) {
    fail({.code = "invalid-argument",
          .message = fmt::format("{} must be {}, but is an open size", name, expected),
          .fix = "give that axis a fixed size in the Input, or use an op that needs no size, as "
                 "a mean or a global pooling"});
  }
  fail({.code = "invalid-argument",
        .message = fmt::format("{} must be {}, but is {:g}", name, expected, value),
        .fix = advice_on_argument(name, expected, value)});
}

void reject_absent(const char* call, const OptionalPart& part, Location where) {
  const OpScope scope(call, where);
  fail({.code = "not-in-build",
        .message = fmt::format("{} is not in this build of Candor", call),
        .fix = fmt::format("install {}, and configure with -D{}=ON", part.packages, part.option)});
}

void require_positive(std::string_view name, double value) {
  if (!std::isfinite(value) || value <= 0) reject_argument(name, "above 0", value);
}

void require_non_negative(std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) reject_argument(name, "0 or more", value);
}

void require_fraction(std::string_view name, double value) {
  if (std::isnan(value) || value < 0 || value >= 1) {
    reject_argument(name, "at least 0 and below 1", value);
  }
}

void reject_name(std::string_view kind, std::string_view name,
                 std::span<const std::string_view> known) {
  const auto nearest = std::ranges::min_element(
      known, {}, [&](std::string_view candidate) { return edit_distance(name, candidate); });
  const bool close = nearest != known.end() &&
                     2 * edit_distance(name, *nearest) <= std::max(name.size(), nearest->size());
  const std::span shown = known.first(std::min<std::size_t>(known.size(), 40));
  fail({.code = "unknown-name",
        .message = fmt::format("there is no {} named '{}'", kind, name),
        .facts = {fmt::format("the names are: {}{}", fmt::join(shown, ", "),
                              shown.size() < known.size() ? ", ..." : "")},
        .fix = close ? fmt::format("did you mean '{}'?", *nearest) : "use one of those names"});
}

}  // namespace candor::detail
