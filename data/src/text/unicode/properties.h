#pragma once

#include <cstdint>
#include <string>

// What TextVectorization needs to know of a character.

namespace candor::detail::unicode {

/// In ASCII, symbols such as $ and + are punctuation too.
bool is_punctuation(std::int32_t code);
bool is_white_space(std::int32_t code);
std::int32_t lower_case(std::int32_t code);
void append_character(std::string& text, std::int32_t code);

}  // namespace candor::detail::unicode
