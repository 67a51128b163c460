#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Candor holds a path as a UTF-8 text. On Windows, std::filesystem would take that for another
// encoding, so all conversions are these.

namespace candor::detail {

std::filesystem::path path_of(std::string_view text);
std::string text_of(const std::filesystem::path& path);

inline std::string path_in(std::string_view folder, std::string_view name) {
  return text_of(path_of(folder) / path_of(name));
}

}  // namespace candor::detail
