#pragma once

#include <cstdint>
#include <fstream>
#include <mutex>
#include <string>

namespace candor::detail {

/// A TensorBoard log. It only grows, and readers pass over a last record that is not whole.
class EventFile {
 public:
  explicit EventFile(const std::string& folder);

  /// `value` is an encoded Summary.Value, but for its tag.
  void add(const std::string& tag, const std::string& value, std::int64_t step);

 private:
  void append(const std::string& event);

  std::string path_;
  std::ofstream stream_;
  std::mutex mutex_;
};

}  // namespace candor::detail
