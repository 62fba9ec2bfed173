// An HTTP server on this machine, which gives set replies and keeps the requests that it got.
#pragma once

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/error.h"

namespace infoflow {

struct Reply {
  int status = 200;
  std::string headers;  // each ends with CRLF; as on some mirrors, a successful GET gives none
  std::string body;
  std::size_t bytes_withheld = 0;  // are announced, and never sent
  bool stalls = false;             // then waits for the client to hang up
};

class LocalServer {
 public:
  LocalServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_, generic, size) != 0 || listen(socket_, 8) != 0) fail("cannot listen");
    getsockname(socket_, generic, &size);
    address_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = accept(socket_, nullptr, nullptr); client >= 0; client = accept(socket_, nullptr, nullptr)) {
        answer(client);
        close(client);
      }
    });
  }
  ~LocalServer() {
    stop();
    close(socket_);
  }

  // Connections are refused from now on.
  void stop() {
    shutdown(socket_, SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
  }
  const std::string& address() const { return address_; }
  void serve(const std::string& path, const Reply& reply) {
    const std::scoped_lock lock(mutex_);
    replies_[path] = reply;
  }
  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void answer(int client) {
    std::string request;
    char letter = 0;
    while (!request.ends_with("\r\n\r\n") && read(client, &letter, 1) == 1) request += letter;
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    const std::size_t start = request.find(' ') + 1;
    const auto found = replies_.find(request.substr(start, request.find(' ', start) - start));
    const Reply reply = found == replies_.end() ? Reply{.status = 404} : found->second;
    const bool is_head = request.starts_with("HEAD");
    const std::string text =
        fmt::format("HTTP/1.1 {} -\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", reply.status,
                    reply.body.size() + reply.bytes_withheld, is_head || reply.status != 200 ? reply.headers : "",
                    is_head ? "" : reply.body);
    send(client, text.data(), text.size(), MSG_NOSIGNAL);
    if (reply.stalls && !is_head) recv(client, &letter, 1, 0);
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string address_;
  std::mutex mutex_;
  std::map<std::string, Reply> replies_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace infoflow
