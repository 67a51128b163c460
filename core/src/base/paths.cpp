#include "base/paths.h"

#include "base/report.h"

namespace candor::detail {

/// It can fail only where the system's paths are not bytes.
std::filesystem::path path_of(std::string_view text) try {
  return std::u8string(text.begin(), text.end());
} catch (const std::system_error&) {
  fail({.code = "text-encoding",
        .message = fmt::format("the path '{}' is not UTF-8", text),
        .fix = "convert it, as std::filesystem::path's u8string does"});
}

std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace candor::detail
