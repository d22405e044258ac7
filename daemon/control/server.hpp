#pragma once

#include <filesystem>

#include "common/setting.hpp"
#include "daemon/control/exchange.hpp"
#include "daemon/process/loop.hpp"

namespace gpucanary::control {

/// Another daemon has the socket, or may have it.
class SocketTaken : public InputError {
  using InputError::InputError;
};

/// The Unix socket through which state is changed. Its owner and group may use it, and nobody else.
class Server {
 public:
  static constexpr Bytes kMaxRequest = 64 << 10;
  static constexpr std::size_t kMaxConnections = 256;
  /// For a client to send its request, and again to take its answer.
  static constexpr Duration kClientPatience = std::chrono::seconds(5);

  /// Throws InputError if it cannot listen there.
  Server(Loop& loop, std::filesystem::path socket, Handler handler);
  ~Server();

 private:
  class Acceptor;
  std::filesystem::path socket_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace gpucanary::control
