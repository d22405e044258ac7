#pragma once

#include <sys/un.h>

#include <filesystem>
#include <functional>
#include <stdexcept>

#include "common/json.hpp"
#include "common/types.hpp"

namespace gpucanary::control {

inline constexpr std::string_view kUsualSocket = "/run/gpucanary/control.sock";

/// There is no answer from a daemon; the message says why.
class Unreachable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};
/// No daemon listens there.
class NoDaemon : public Unreachable {
  using Unreachable::Unreachable;
};

/// Throws InputError if the path is too long for a socket.
sockaddr_un socket_address(const std::filesystem::path& path);

/// One request to the daemon. It blocks, and throws Unreachable.
class Client {
 public:
  /// `patience` bounds each silence of the daemon, which by then has answered or said that it is still at work.
  explicit Client(std::filesystem::path socket, Duration patience = std::chrono::seconds(15));
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  Json ask(const Json& request, const std::function<void(const Json&)>& on_progress = {});
  /// Shutting down its writing side cancels a check, whose answer then still comes.
  int descriptor() const { return descriptor_; }

 private:
  std::filesystem::path socket_;
  int descriptor_ = -1;
};

}  // namespace gpucanary::control
