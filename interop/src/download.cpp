#include "download.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <thread>
#include <utility>

#include "base/paths.h"
#include "base/report.h"

namespace candor::detail {
namespace {

constexpr int most_fruitless_tries = 5;
constexpr int longest_wait_seconds = 60;
constexpr long range_not_satisfiable = 416;

template <class Action>
auto in_cache(const std::string& path, Action action) try {
  return action();
} catch (const std::system_error& error) {
  fail({.code = "file-unwritable",
        .message = fmt::format("'{}' cannot be written: {}", path, error.code().message()),
        .fix = "free some space, or set HF_HUB_CACHE to a folder that this user can write to"});
}

/// A failure to make it shows when the file is opened or renamed.
void make_folder_of(const std::string& file) {
  std::error_code ignored;
  create_directories(path_of(file).parent_path(), ignored);
}

std::string header_of(const HttpResponse& response, const char* name) {
  const auto found = response.headers.find(name);
  return found != response.headers.end() ? found->second : "";
}

bool is_worth_retrying(const HttpResponse& response, bool has_answered) {
  constexpr std::array busy{408L, 429L, 500L, 502L, 503L, 504L};
  if (std::ranges::count(busy, response.status) > 0) return true;
  // A host that has never answered is more likely wrong, or out of reach, than busy.
  return !response.failure.empty() && (has_answered || response.was_dropped);
}

int seconds_to_wait(const HttpResponse& response, int tries) {
  const std::string asked = header_of(response, "retry-after");
  int seconds = (1 << tries) / 2;  // Stays, unless a number is asked for.
  std::from_chars(asked.data(), asked.data() + asked.size(), seconds);
  return seconds;
}

/// One request for what `file` lacks. `version` tells what its bytes are from, if that is known.
HttpResponse request_rest(HttpRequest request, PartialFile& file, std::string& version) {
  request.first_byte = file.size();
  bool has_begun = false;
  bool fits = true;
  request.on_body = [&](const HttpResponse& head, std::string_view bytes) {
    if (!std::exchange(has_begun, true)) {
      const std::string served = header_of(head, "x-repo-commit") + header_of(head, "etag");
      fits = head.status == 200 ||
             ((version.empty() || served == version) &&
              header_of(head, "content-range").starts_with(fmt::format("bytes {}-", file.size())));
      if (head.status == 200 || !fits) file.clear();
      version = served;
    }
    if (fits) file.append(bytes);
    return fits;
  };
  HttpResponse response = http_get(request);
  if (!fits || response.status == range_not_satisfiable) {
    file.clear();
    response.failure = "the server's part of the file does not follow the part that is here";
  }
  return response;
}

}  // namespace

PartialFile::PartialFile(std::string path)
    : path_(std::move(path)),
      file_(in_cache(path_,
                     [&] {
                       make_folder_of(path_);
                       return platform::OutputFile(path_of(path_),
                                                   platform::OutputFile::Opening::alone);
                     })),
      size_(in_cache(path_, [&] { return file_.size(); })) {}

PartialFile::~PartialFile() {
  if (!published_ && size_ == 0) file_.remove();
}

void PartialFile::append(std::string_view bytes) {
  in_cache(path_, [&] { file_.append(bytes); });
  size_ += std::ssize(bytes);
}

void PartialFile::clear() {
  in_cache(path_, [&] { file_.truncate(0); });
  size_ = 0;
}

void PartialFile::publish(const std::string& target) {
  make_folder_of(target);
  in_cache(target, [&] { file_.publish(path_of(target)); });
  published_ = true;
}

HttpResponse download(const HttpRequest& request, PartialFile& file) {
  std::string version;
  std::int64_t furthest = file.size();
  bool has_answered = false;
  int fruitless = 0;
  while (true) {
    HttpResponse response = request_rest(request, file, version);
    has_answered = has_answered || response.status != 0;
    fruitless = file.size() > furthest ? 0 : fruitless + 1;
    furthest = std::max(furthest, file.size());
    const int wait = seconds_to_wait(response, fruitless);
    if (!is_worth_retrying(response, has_answered) || fruitless == most_fruitless_tries ||
        wait > longest_wait_seconds) {
      return response;
    }
    std::this_thread::sleep_for(std::chrono::seconds(wait));
  }
}

}  // namespace candor::detail
