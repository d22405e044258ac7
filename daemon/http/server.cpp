#include "daemon/http/server.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/ip/v6_only.hpp>
#include <vector>

#include "common/setting.hpp"
#include "daemon/http/connection.hpp"
#include "daemon/http/limits.hpp"

namespace gpucanary::http {
namespace {

using Tcp = boost::asio::ip::tcp;

constexpr int kAcceptsInOneTurn = 16;
constexpr std::chrono::milliseconds kAcceptRetry{100};

/// Half of the descriptors are kept for children, the store and the control socket.
std::size_t connection_limit() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(kMaxConnections, descriptors.rlim_cur / 2);
}

std::vector<Tcp::endpoint> endpoints_of(const std::string& host, std::uint16_t port) {
  if (host.empty()) return {{Tcp::v4(), port}, {Tcp::v6(), port}};
  return {{boost::asio::ip::make_address(host), port}};
}

}  // namespace

class Server::Listener : public std::enable_shared_from_this<Listener> {
 public:
  Listener(Loop& loop, Site site) : clients_{loop, Router(loop, std::move(site))} {}
  ~Listener() {
    while (!clients_.open.empty()) clients_.open.front()->close();
  }

  void listen(const std::string& host, std::uint16_t wanted_port) {
    boost::system::error_code error;
    for (Tcp::endpoint endpoint : endpoints_of(host, wanted_port)) {
      if (!doors_.empty()) endpoint.port(port());
      error = open(endpoint);
      // A host may have no IPv6, and that is no fault while another address works.
      if (error && error != boost::system::errc::address_family_not_supported &&
          error != boost::system::errc::address_not_available) {
        doors_.clear();
        break;
      }
    }
    if (doors_.empty()) {
      throw InputError(fmt::format("cannot listen on {}port {}: {}; choose another address with --listen",
                                   host.empty() ? "" : host + " ", wanted_port, error.message()));
    }
    for (Door& door : doors_) await(door);
  }

  std::uint16_t port() const { return doors_.front().acceptor.local_endpoint().port(); }
  void set_web_config(std::shared_ptr<const WebConfig> web) {
    clients_.web = web ? std::move(web) : std::make_shared<const WebConfig>();
  }

 private:
  struct Door {
    Tcp::acceptor acceptor;
    Clock::Alarm retry;
  };

  boost::system::error_code open(const Tcp::endpoint& endpoint) try {
    Tcp::acceptor acceptor(clients_.loop.context(), endpoint.protocol());
    acceptor.set_option(Tcp::acceptor::reuse_address(true));
    if (endpoint.address().is_v6()) acceptor.set_option(boost::asio::ip::v6_only(!doors_.empty()));
    acceptor.non_blocking(true);
    acceptor.bind(endpoint);
    acceptor.listen();
    doors_.push_back({std::move(acceptor), nullptr});
    return {};
  } catch (const boost::system::system_error& failure) {
    return failure.code();
  }

  void await(Door& door) {
    door.acceptor.async_wait(Tcp::acceptor::wait_read, [weak = weak_from_this(), &door](boost::system::error_code) {
      if (const auto self = weak.lock()) self->accept(door);
    });
  }

  void accept(Door& door) {
    for (int count = 0; count < kAcceptsInOneTurn; ++count) {
      Connection::Socket socket(clients_.loop.context());
      Tcp::endpoint peer;
      boost::system::error_code error;
      std::ignore = door.acceptor.accept(socket, peer, error);
      if (error == boost::asio::error::would_block) break;
      if (error) {
        // The host is out of descriptors or memory, and trying again at once would spin.
        door.retry = clients_.loop.after(kAcceptRetry, [this, &door] { await(door); });
        return;
      }
      if (clients_.open.size() >= limit_) clients_.open.front()->close();
      std::make_shared<Connection>(clients_, std::move(socket), peer.address().to_string())->start();
    }
    await(door);
  }

  Clients clients_;
  std::list<Door> doors_;
  std::size_t limit_ = connection_limit();
};

Server::Server(Loop& loop, const std::string& host, std::uint16_t port, std::shared_ptr<const WebConfig> web, Site site)
    : listener_(std::make_shared<Listener>(loop, std::move(site))) {
  listener_->set_web_config(std::move(web));
  listener_->listen(host, port);
}

Server::~Server() = default;

std::uint16_t Server::port() const { return listener_->port(); }

void Server::set_web_config(std::shared_ptr<const WebConfig> web) { listener_->set_web_config(std::move(web)); }

}  // namespace gpucanary::http
