#include "text/unicode/properties.h"

#include <utf8proc.h>

#include <array>

namespace candor::detail::unicode {

bool is_punctuation(std::int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  const utf8proc_category_t last = code < 128 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO;
  return category >= UTF8PROC_CATEGORY_PC && category <= last;
}

bool is_white_space(std::int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

std::int32_t lower_case(std::int32_t code) { return utf8proc_tolower(code); }

void append_character(std::string& text, std::int32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

}  // namespace candor::detail::unicode
