#pragma once

#include <fast_float/fast_float.h>

#include <optional>
#include <string_view>

// Numbers as people write them. `decimal` is '.' or ',', or 0 while it is not known which.

namespace candor::detail {

/// Reads digits with a minus sign, a decimal mark and an exponent: what nearly every cell is. It is
/// flattened, so that the parser is compiled for just this format.
[[gnu::flatten]] inline bool read_plain_number(std::string_view text, char decimal, double& value) {
  const fast_float::parse_options options(fast_float::chars_format::general, decimal);
  const char* first = text.data();
  const char* last = first + text.size();
  const auto [end, error] = fast_float::from_chars_advanced(first, last, value, options);
  return error == std::errc() && end == last;
}

/// Also reads a plus sign, a typographic minus, and thousands in groups.
std::optional<double> read_number(std::string_view text, char decimal);

/// Whether it is a number under either mark.
bool is_number(std::string_view text);

/// The one mark under which `text` is a number, or 0 if it is one under both or neither.
char decimal_shown_by(std::string_view text);

}  // namespace candor::detail
