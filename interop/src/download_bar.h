#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace candor::detail {

/// One line of a terminal that follows a download, and is erased at the end.
class DownloadBar {
 public:
  DownloadBar(std::ostream& stream, std::string title);
  DownloadBar(const DownloadBar&) = delete;
  DownloadBar& operator=(const DownloadBar&) = delete;
  ~DownloadBar();

  /// In bytes. `total` is 0 while it is unknown.
  void show(std::int64_t done, std::int64_t total);

 private:
  std::ostream& stream_;
  std::string title_;
  std::string showing_;
};

}  // namespace candor::detail
