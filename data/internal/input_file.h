#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;

namespace candor::detail {

/// A file, plain or gzipped, read from start to end. Every failure names it.
class InputFile {
 public:
  /// Opens `path`, or else `path` with ".gz" added. `source` says where a good copy comes from, if
  /// that is known.
  explicit InputFile(std::string path, std::string source = {});

  using Entry = std::function<std::size_t(std::span<std::uint8_t>)>;

  /// An entry of an archive, whose bytes `entry` gives as read_some does. `name` is for messages.
  InputFile(Entry entry, const std::string& name);

  /// Returns fewer bytes than asked for only at the end of the file.
  std::size_t read_some(std::span<std::uint8_t> bytes);

  /// Fills `bytes`. If the file ends first, the message says that it should hold `expected` in all.
  void read(std::span<std::uint8_t> bytes, std::uint64_t expected);

  /// Fails if there is more, or if a gzipped file's checksum is wrong or missing.
  void expect_end();

  const std::string& path() const { return path_; }

  [[noreturn]] void reject(const std::string& reason) const;

 private:
  std::string path_;
  std::string source_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  Entry entry_;
  std::uint64_t position_ = 0;
};

}  // namespace candor::detail
