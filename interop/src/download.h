#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/platform.h"
#include "http/http.h"

namespace candor::detail {

/// As much of a file as has arrived. It outlasts the process, unless it is empty. A lock keeps
/// other processes waiting.
class PartialFile {
 public:
  explicit PartialFile(std::string path);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  const std::string& path() const { return path_; }
  std::int64_t size() const { return size_; }

  void append(std::string_view bytes);
  void clear();
  /// Syncs it, and gives it its final name.
  void publish(const std::string& target);

 private:
  std::string path_;
  platform::OutputFile file_;
  std::int64_t size_;
  bool published_ = false;
};

/// Completes `file`. It goes on from where a transfer broke off, and tries a busy server again.
/// Returns the last answer, which says whether that worked.
HttpResponse download(const HttpRequest& request, PartialFile& file);

}  // namespace candor::detail
