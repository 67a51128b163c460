#include "csv/numbers.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace candor::detail {
namespace {

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

bool skip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Takes out the separators of 12,345,678, provided that they stand where they should.
std::string ungrouped(std::string_view text, char decimal) {
  const std::size_t lead = leading_digits(text);
  if (lead < 1 || lead > 3 || text.front() == '0') return std::string(text);
  std::string digits(text.substr(0, lead));
  text.remove_prefix(lead);
  const char* other_mark = decimal == '.' ? "," : decimal == ',' ? "." : " ";
  // The last three are a no-break space, a narrow one, and a typographic apostrophe.
  for (const std::string_view mark :
       {other_mark, " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"}) {
    while (text.starts_with(mark) && leading_digits(text.substr(mark.size())) == 3) {
      digits += text.substr(mark.size(), 3);
      text.remove_prefix(mark.size() + 3);
    }
    if (digits.size() > lead) break;
  }
  return digits += text;
}

}  // namespace

std::optional<double> read_number(std::string_view text, char decimal) {
  const bool negative = skip_prefix(text, "-") || skip_prefix(text, "\xE2\x88\x92");
  if (!negative) skip_prefix(text, "+");
  double value = 0;
  if (text.starts_with('-') || !read_plain_number(ungrouped(text, decimal), decimal, value) ||
      std::isnan(value)) {
    return std::nullopt;
  }
  return negative ? -value : value;
}

bool is_number(std::string_view text) { return read_number(text, '.') || read_number(text, ','); }

char decimal_shown_by(std::string_view text) {
  if (text.find_first_of(".,") == std::string_view::npos) return 0;
  const bool with_point = read_number(text, '.').has_value();
  if (with_point == read_number(text, ',').has_value()) return 0;
  return with_point ? '.' : ',';
}

}  // namespace candor::detail
