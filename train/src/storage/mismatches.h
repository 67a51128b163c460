#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace candor::detail {

/// The weights that keep a file from fitting a model.
struct Mismatches {
  std::vector<std::string> missing;
  std::vector<std::string> extra;
  std::vector<std::string> misshapen;

  /// Empty if there are none. The wrong network has hundreds, and the first few tell the story.
  std::vector<std::string> facts() const {
    std::vector<std::string> lines;
    const auto list = [&](const char* kind, std::span<const std::string> entries) {
      if (entries.empty()) return;
      const std::span shown = entries.first(std::min<std::size_t>(entries.size(), 6));
      const std::size_t others = entries.size() - shown.size();
      lines.push_back(fmt::format("{}: {}{}", kind, fmt::join(shown, ", "),
                                  others > 0 ? fmt::format(", and {} more", others) : ""));
    };
    list("missing", missing);
    list("extra", extra);
    list("misshapen", misshapen);
    return lines;
  }
};

}  // namespace candor::detail
