#include "base/atomic_file.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "base/paths.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {
namespace {

using platform::OutputFile;

const char* advice_for_write(const std::string& path, std::error_code error) {
  constexpr std::size_t longest_name = 255;  // Windows has no error of its own for a longer one.
  if (error == std::errc::filename_too_long ||
      path_of(path).filename().native().size() > longest_name) {
    return "choose a shorter name";
  }
  return platform::means_disk_is_full(error)
             ? "free some space, or choose another disk"
             : "choose a file in a folder that this user can write to";
}

[[noreturn]] void reject_unwritable(const std::string& path, std::error_code error) {
  std::error_code ignored;
  fail({.code = "file-unwritable",
        .message = fmt::format("'{}' cannot be written: {}",
                               text_of(absolute(path_of(path), ignored)), error.message()),
        .facts = {"whatever was there before is unchanged"},
        .fix = advice_for_write(path, error)});
}

/// A name near the file system's limit has no room for more, so its hash stands in for it.
std::string draft_name(const std::string& name) {
  constexpr std::size_t longest_kept = 128;
  return name.size() <= longest_kept
             ? fmt::format(".{}.partial", name)
             : fmt::format(".{:016x}.partial", std::hash<std::string>()(name));
}

/// Returns false, and leaves the file as it was, unless it had `size` bytes and takes all of
/// `more`.
bool try_append(const std::string& path, std::size_t size, std::string_view more) try {
  const OutputFile file(path_of(path), OutputFile::Opening::existing);
  if (std::cmp_not_equal(file.size(), size)) return false;
  try {
    file.append(more);
    return true;
  } catch (const std::system_error&) {
    file.truncate(static_cast<std::int64_t>(size));
    return false;
  }
} catch (const std::system_error&) {
  return false;
}

/// Where a file can be written under this name, beyond any links. Makes its folder.
std::filesystem::path prepare_target(const std::string& name) {
  const std::filesystem::path target = weakly_canonical(absolute(path_of(name)));
  if (!target.has_filename() || is_directory(target)) {
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  }
  create_directories(target.parent_path());
  if (is_other(status(target))) {
    throw std::system_error(std::make_error_code(std::errc::invalid_argument));
  }
  return target;
}

/// The file that becomes `target`. It has one name for each target, so that what a killed writer
/// leaves is reused and does not pile up; a lock keeps two writers apart.
class Draft {
 public:
  explicit Draft(const std::string& target)
      : target_(prepare_target(target)),
        path_(target_.parent_path() / path_of(draft_name(text_of(target_.filename())))),
        file_(path_, OutputFile::Opening::alone) {
    std::error_code ignored;
    if (const auto old = status(target_, ignored); exists(old)) {
      permissions(path_, old.permissions() & std::filesystem::perms::all, ignored);
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!published_) file_.remove();
  }

  void publish(std::span<const std::string_view> pieces) {
    file_.truncate(0);
    for (const std::string_view piece : pieces) file_.append(piece);
    file_.publish(target_);
    published_ = true;
  }

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
  OutputFile file_;
  bool published_ = false;
};

}  // namespace

void write_atomically(const std::string& path, std::span<const std::string_view> pieces) try {
  Draft(path).publish(pieces);
} catch (const std::system_error& error) {
  reject_unwritable(path, error.code());
}

void write_atomically(const std::string& path, std::string_view bytes) {
  write_atomically(path, std::span(&bytes, 1));
}

void extend_file(const std::string& path, std::string_view bytes, std::size_t written) {
  if (written > 0 && try_append(path, written, bytes.substr(written))) return;
  write_atomically(path, bytes);
}

void check_writable(const std::string& path) try {
  const Draft trial(path);
} catch (const std::system_error& error) {
  reject_unwritable(path, error.code());
}

}  // namespace candor::detail
