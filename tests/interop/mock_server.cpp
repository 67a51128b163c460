#include "mock_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace candor::test {

MockServer::MockServer(std::vector<std::string> replies)
    : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_, generic, size) != 0 || listen(listener_, 1) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "the mock server cannot listen");
  }
  url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  thread_ = std::thread([this, script = std::move(replies)] {
    for (const std::string& reply : script) {
      const int connection = accept(listener_, nullptr, nullptr);
      if (connection < 0) return;
      answer(connection, reply);
      close(connection);
    }
  });
}

MockServer::~MockServer() {
  shutdown(listener_, SHUT_RDWR);  // Ends a wait in accept.
  thread_.join();
  close(listener_);
}

std::vector<std::string> MockServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

void MockServer::answer(int connection, const std::string& reply) {
  std::string request;
  char byte = 0;
  while (!request.ends_with("\r\n\r\n") && read(connection, &byte, 1) == 1) request += byte;
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  if (reply.empty()) {
    recv(connection, &byte, 1, 0);
  } else {
    send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
  }
}

}  // namespace candor::test
