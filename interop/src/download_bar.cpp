#include "download_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <utility>

namespace candor::detail {

DownloadBar::DownloadBar(std::ostream& stream, std::string title)
    : stream_(stream), title_(std::move(title)) {}

DownloadBar::~DownloadBar() {
  if (!showing_.empty()) stream_ << "\r\033[K" << std::flush;
}

void DownloadBar::show(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t megabyte = 1'000'000;
  constexpr std::int64_t width = 20;
  // The title is cut because a line that wrapped could not be redrawn.
  std::string line = total < megabyte
                         ? fmt::format("{:.40} {} MB", title_, done / megabyte)
                         : fmt::format("{:.40} [{:{}}] {}/{} MB", title_,
                                       std::string(std::min(width, width * done / total), '='),
                                       width, done / megabyte, total / megabyte);
  if (line == showing_) return;
  showing_ = std::move(line);
  stream_ << '\r' << showing_ << "\033[K" << std::flush;
}

}  // namespace candor::detail
