#pragma once

#include <memory>
#include <string>

#include "daemon/http/site.hpp"
#include "daemon/http/web_config.hpp"
#include "daemon/process/loop.hpp"

namespace gpucanary::http {

class Server {
 public:
  /// `host` is an IP address, or empty for every address. `web` is null for plain HTTP with no users.
  /// Throws InputError, naming the port, if it cannot listen.
  Server(Loop& loop, const std::string& host, std::uint16_t port, std::shared_ptr<const WebConfig> web, Site site);
  /// Closes every connection at once.
  ~Server();

  /// The port that it got, which matters when 0 was asked for.
  std::uint16_t port() const;
  void set_web_config(std::shared_ptr<const WebConfig> web);

 private:
  class Listener;
  std::shared_ptr<Listener> listener_;
};

}  // namespace gpucanary::http
