#include "daemon/control/server.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <cstring>
#include <list>

#include "daemon/control/client.hpp"
#include "daemon/process/lifetime.hpp"
#include "daemon/process/line_stream.hpp"

namespace gpucanary::control {

class Connection {
 public:
  Connection(Loop& loop, int descriptor, const Handler& handler, std::function<void()> close)
      : loop_(loop),
        handler_(handler),
        close_(std::move(close)),
        stream_(loop, descriptor, Server::kMaxRequest,
                {[this](auto line) { on_line(line); }, [this](auto end) { on_end(end); }}) {
    close_after(Server::kClientPatience);
  }

 private:
  void close_after(Duration delay) { deadline_ = loop_.after(delay, close_); }

  void on_line(std::string_view line) {
    if (exchange_) return;
    deadline_.reset();
    exchange_ = std::make_shared<Exchange>(Exchange{lifetime_.guard([this](const Json& progress) {
                                                      if (!answered_) stream_.send(to_line({{"progress", progress}}));
                                                    }),
                                                    lifetime_.guard([this](const Json& message) { answer(message); })});
    Json request;
    try {
      request = from_line(line);
    } catch (const std::exception& error) {
      return answer(refusal(fmt::format("the request is not JSON: {}", error.what()), kExitBadInput));
    }
    handler_(request, exchange_);
  }

  void on_end(LineStream::End end) {
    if (exchange_) {
      if (exchange_->on_hang_up && !answered_) exchange_->on_hang_up();
    } else if (end == LineStream::End::kClosed) {
      close_after({});
    } else {
      answer(refusal("a request is one line of at most 64 KiB, with its newline", kExitBadInput));
    }
  }

  void answer(const Json& message) {
    if (std::exchange(answered_, true)) return;
    close_after(Server::kClientPatience);
    stream_.send(to_line(message));
    stream_.when_sent([this] { close_after({}); });
  }

  Loop& loop_;
  const Handler& handler_;
  std::function<void()> close_;
  LineStream stream_;
  ExchangePtr exchange_;
  Clock::Alarm deadline_;
  bool answered_ = false;
  Lifetime lifetime_;
};

namespace {

void remove_stale_socket(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_socket(path, error)) return;
  try {
    const Client live(path, std::chrono::seconds(1));
  } catch (const NoDaemon&) {
    std::filesystem::remove(path, error);
    return;
  } catch (const Unreachable& why) {
    throw SocketTaken(fmt::format("the socket is taken ({}); choose another with --socket", why.what()));
  }
  throw SocketTaken(
      fmt::format("another daemon listens on {}; stop it, or choose another with --socket", path.string()));
}

int listen_on(const std::filesystem::path& path) {
  const sockaddr_un address = socket_address(path);
  remove_stale_socket(path);
  std::error_code made;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), made);
  const int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  // Nobody can connect before listen(), so the mode is never too wide.
  if (bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      chmod(path.c_str(), 0660) == 0 && listen(descriptor, SOMAXCONN) == 0) {
    return descriptor;
  }
  const std::string reason = made ? made.message() : std::strerror(errno);
  close(descriptor);
  throw InputError(fmt::format("cannot listen on {}: {}; choose another with --socket", path.string(), reason));
}

}  // namespace

class Server::Acceptor {
 public:
  Acceptor(Loop& loop, int descriptor, Handler handler)
      : loop_(loop), listener_(loop.context(), descriptor), handler_(std::move(handler)) {
    accept_all();
  }

 private:
  void accept_all() {
    while (connections_.size() < kMaxConnections) {
      const int descriptor = accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
      if (descriptor < 0 && errno == EAGAIN) {
        listener_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                             lifetime_.guard([this](auto) { accept_all(); }));
        return;
      }
      if (descriptor < 0) break;
      const auto place = connections_.emplace(connections_.end());
      place->emplace(loop_, descriptor, handler_, [this, place] { connections_.erase(place); });
    }
    // Later clients wait in the backlog.
    retry_ = loop_.after(std::chrono::milliseconds(20), [this] { accept_all(); });
  }

  Loop& loop_;
  boost::asio::posix::stream_descriptor listener_;
  Handler handler_;
  std::list<std::optional<Connection>> connections_;
  Clock::Alarm retry_;
  Lifetime lifetime_;
};

Server::Server(Loop& loop, std::filesystem::path socket, Handler handler)
    : socket_(std::move(socket)), acceptor_(std::make_unique<Acceptor>(loop, listen_on(socket_), std::move(handler))) {}

Server::~Server() { unlink(socket_.c_str()); }

}  // namespace gpucanary::control
