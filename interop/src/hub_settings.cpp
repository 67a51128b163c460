#include "hub_settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/output.h"
#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {
namespace {

std::string setting(const char* name, const std::string& otherwise = {}) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool is_on(const char* name) {
  std::string value = setting(name);
  std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::toupper(c); });
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

/// Replaces $NAME and ${NAME}, as a shell would have. A name that is not set stays as it is.
std::string with_variables(std::string text) {
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  for (std::size_t at = 0; (at = text.find('$', at)) != std::string::npos;) {
    const bool has_braces = text[at + 1] == '{';
    const std::size_t first = at + (has_braces ? 2 : 1);
    std::size_t end = first;
    while (is_in_name(text[end])) ++end;
    const std::string value = setting(text.substr(first, end - first).c_str());
    if (value.empty() || (has_braces && text[end] != '}')) {
      at = end;
      continue;
    }
    text.replace(at, end + (has_braces ? 1 : 0) - at, value);
    at += value.size();
  }
  return text;
}

std::string cache_folder() {
  const std::string home =
      setting("HF_HOME", setting("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  std::string folder = setting("HF_HUB_CACHE", setting("HUGGINGFACE_HUB_CACHE", home + "/hub"));
  if (folder.starts_with("~/")) folder.replace(0, 1, setting("HOME", setting("USERPROFILE", ".")));
  return with_variables(folder);
}

long download_timeout() {
  const std::string text = setting("HF_HUB_DOWNLOAD_TIMEOUT", "10");
  const char* end = text.data() + text.size();
  long seconds = 0;
  if (std::from_chars(text.data(), end, seconds).ptr == end && seconds > 0) return seconds;
  fail({.code = "invalid-argument",
        .message = fmt::format("HF_HUB_DOWNLOAD_TIMEOUT is '{}'", text),
        .fix = "set it to a whole number of seconds, from 1 up"});
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings hub{
      .endpoint = setting("HF_ENDPOINT", "https://huggingface.co"),
      .cache = cache_folder(),
      .token = setting("HF_TOKEN"),
      .offline =
          is_on(setting("HF_HUB_OFFLINE").empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE"),
      .timeout_seconds = download_timeout(),
      .shows_progress = !has_output_sink() && platform::terminal_width(platform::Stream::error) &&
                        !is_on("HF_HUB_DISABLE_PROGRESS_BARS")};
  while (hub.endpoint.ends_with('/')) hub.endpoint.pop_back();
  // A pasted token often brings a line break, which would end the header.
  std::erase_if(hub.token, [](unsigned char c) { return std::isspace(c) != 0; });
  return hub;
}

}  // namespace candor::detail
