#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace candor::detail {

struct HttpRequest {
  std::string url{};
  std::string token{};       ///< A bearer token, for the URL's own host and port only.
  long timeout_seconds = 0;  ///< For each silence of the server, not for the whole transfer.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress{};
};

struct HttpResponse {
  std::string failure;  ///< Why no whole answer came, if none did.
  long status = 0;
  /// By their names in lower case, from all the answers along the redirects. The first one counts.
  std::map<std::string, std::string> headers;
  std::string body;
};

/// Follows redirects. Fails with "not-in-build" if Candor was built without libcurl.
HttpResponse http_get(const HttpRequest& request);

}  // namespace candor::detail
