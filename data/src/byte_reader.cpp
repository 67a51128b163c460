#include "byte_reader.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/paths.h"
#include "base/report.h"

namespace candor::detail {
namespace {

[[noreturn]] void reject_read(const std::string& path, std::error_code error) {
  const bool missing = error == std::errc::no_such_file_or_directory;
  fail({.code = missing ? "file-missing" : "file-unreadable",
        .message = missing ? fmt::format("there is no file '{}'", path)
                           : fmt::format("'{}' cannot be read: {}", path, error.message()),
        .fix = "check the path"});
}

std::error_code last_read_error() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

}  // namespace

ByteReader::ByteReader(std::string path) : path_(std::move(path)) {
  std::error_code error;
  // Refuses folders, and pipes, which would keep open waiting.
  size_ = file_size(path_of(path_), error);
  if (error) reject_read(path_, error);
  file_.open(path_of(path_), std::ios::binary | std::ios::ate);
  if (!file_) reject_read(path_, last_read_error());
  size_ = file_.tellg();  // A new checkpoint may have taken the name since.
}

ByteReader::ByteReader(std::string_view bytes, std::string path)
    : path_(std::move(path)), memory_(bytes), size_(bytes.size()) {}

void ByteReader::read_into(std::string& bytes, std::uint64_t begin, std::uint64_t end) {
  if (!file_.is_open()) {
    bytes = memory_.substr(begin, end - begin);
    return;
  }
  bytes.resize(end - begin);
  errno = 0;
  if (!file_.seekg(static_cast<std::streamoff>(begin)).read(bytes.data(), std::ssize(bytes))) {
    reject_read(path_, last_read_error());
  }
}

std::string ByteReader::read(std::uint64_t begin, std::uint64_t end) {
  std::string bytes;
  read_into(bytes, begin, end);
  return bytes;
}

void ByteReader::for_each_chunk(std::uint64_t begin, std::uint64_t end,
                                const std::function<void(std::string_view)>& visit) {
  constexpr std::uint64_t chunk_bytes = 1 << 18;  // So that it stays in the cache.
  for (; begin < end; begin += chunk_bytes) {
    read_into(chunk_, begin, std::min(begin + chunk_bytes, end));
    visit(chunk_);
  }
}

std::string read_whole_file(const std::string& path) {
  ByteReader file(path);
  return file.read(0, file.size());
}

}  // namespace candor::detail
