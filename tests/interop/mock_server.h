#pragma once

#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace candor::test {

/// Listens on a free port of 127.0.0.1, and gives each connection the next of its replies, byte
/// for byte, before it hangs up. An empty reply keeps silent until the client gives up.
class MockServer {
 public:
  explicit MockServer(std::vector<std::string> replies);
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  const std::string& url() const { return url_; }
  /// The head of each request so far.
  std::vector<std::string> requests() const;

 private:
  void answer(int connection, const std::string& reply);

  int listener_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace candor::test
