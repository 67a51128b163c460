#include "utf8.h"

#include <locale>

namespace candor::detail {

Character take_character(std::string_view& text) {
  std::int32_t code = static_cast<unsigned char>(text.front());
  std::size_t length = 1;
  if (code >= 0x80) {
    using Decoder = std::codecvt<char32_t, char8_t, std::mbstate_t>;
    static const auto& decoder = std::use_facet<Decoder>(std::locale::classic());
    const auto* first = reinterpret_cast<const char8_t*>(text.data());
    const char8_t* next = first;
    char32_t decoded = 0;
    char32_t* end = &decoded;
    std::mbstate_t state{};
    decoder.in(state, first, first + text.size(), next, &decoded, &decoded + 1, end);
    // Before GCC 13, its library lets surrogates through.
    const bool is_valid = end != &decoded && (decoded < 0xD800 || decoded > 0xDFFF);
    code = is_valid ? static_cast<std::int32_t>(decoded) : -1;
    if (is_valid) length = next - first;
  }
  const std::string_view bytes = text.substr(0, length);
  text.remove_prefix(length);
  return {code, bytes};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text).code < 0) return false;
  }
  return true;
}

std::string visible_characters(std::string_view text) {
  std::string visible;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code < 0 || code == 0xFFFE || code == 0xFFFF) {
      visible += "\uFFFD";
    } else {
      const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
      visible += is_control ? " " : bytes;
    }
  }
  return visible;
}

}  // namespace candor::detail
