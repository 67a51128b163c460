#include "input_file.h"

#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "base/paths.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {
namespace {

[[noreturn]] void reject_unreadable(const std::string& path, int error, const std::string& source) {
  const bool missing = error == ENOENT || error == ENOTDIR;
  fail({.code = missing ? "file-missing" : "file-unreadable",
        .message = missing ? fmt::format("there is no file '{}', with or without .gz", path)
                           : fmt::format("'{}' cannot be read: {}", path,
                                         std::generic_category().message(error)),
        .fix = source.empty() ? "check the path"
                              : fmt::format("check the path; the file is part of {}", source)});
}

}  // namespace

InputFile::InputFile(std::string path, std::string source)
    : path_(std::move(path)), source_(std::move(source)), file_(nullptr, gzclose) {
  const std::string zipped = path_ + ".gz";
  std::error_code ignored;
  if (!exists(path_of(path_), ignored) && exists(path_of(zipped), ignored)) path_ = zipped;
  if (is_directory(path_of(path_), ignored)) reject_unreadable(path_, EISDIR, source_);
  file_.reset(gzdopen(platform::open_for_reading(path_of(path_)), "rb"));
  if (file_ == nullptr) reject_unreadable(path_, errno, source_);
  gzbuffer(file_.get(), 1 << 17);
}

InputFile::InputFile(Entry entry, const std::string& name)
    : path_(name), file_(nullptr, gzclose), entry_(std::move(entry)) {}

std::size_t InputFile::read_some(std::span<std::uint8_t> bytes) {
  if (entry_) {
    const std::size_t given = entry_(bytes);
    position_ += given;
    return given;
  }
  const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
  const int system_error = errno;
  position_ += count;
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) reject_unreadable(path_, system_error, source_);
  if (status == Z_BUF_ERROR) {
    reject(fmt::format("is cut short: its gzip stream ends after {} bytes", position_));
  }
  if (status != Z_OK) reject("is damaged: its gzip data or checksum is wrong");
  return count;
}

void InputFile::read(std::span<std::uint8_t> bytes, std::uint64_t expected) {
  if (read_some(bytes) == bytes.size()) return;
  reject(fmt::format("is cut short: it holds {} bytes of {}", position_, expected));
}

void InputFile::expect_end() {
  std::uint8_t extra = 0;
  if (read_some({&extra, 1}) == 0) return;
  reject(fmt::format("is longer than the {} bytes that it should hold", position_ - 1));
}

void InputFile::reject(const std::string& reason) const {
  fail({.code = "file-damaged",
        .message = fmt::format("'{}' {}", path_, reason),
        .fix = source_.empty() ? "replace it with a good copy, or remove it"
                               : fmt::format("replace it with a fresh copy from {}", source_)});
}

}  // namespace candor::detail
