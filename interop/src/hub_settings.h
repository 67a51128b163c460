#pragma once

#include <string>

namespace candor::detail {

/// What the Hugging Face hub's environment variables say, with the defaults of its own client.
struct HubSettings {
  std::string endpoint;  ///< With no slash at the end.
  std::string cache;
  std::string token;
  bool offline = false;
  long timeout_seconds = 0;
  bool shows_progress = false;

  static HubSettings from_environment();
};

}  // namespace candor::detail
