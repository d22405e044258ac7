#include "daemon/control/client.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/setting.hpp"

namespace gpucanary::control {

sockaddr_un socket_address(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.native().size() >= sizeof address.sun_path) {
    throw InputError(fmt::format("a socket's path must have 1 to {} bytes, unlike '{}'", sizeof address.sun_path - 1,
                                 path.string()));
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  return address;
}

Client::Client(std::filesystem::path socket, Duration patience) : socket_(std::move(socket)) {
  const sockaddr_un address = socket_address(socket_);
  descriptor_ = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const auto microseconds = std::chrono::ceil<std::chrono::microseconds>(patience).count();
  const timeval limit{microseconds / 1'000'000, microseconds % 1'000'000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) setsockopt(descriptor_, SOL_SOCKET, option, &limit, sizeof limit);
  if (connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return;
  const int error = errno;
  close(descriptor_);
  if (error == ENOENT || error == ECONNREFUSED) {
    const char* advice = socket_ == kUsualSocket
                             ? "start it with `systemctl start gpucanary`, or name its socket with --socket"
                             : "start it, or correct --socket";
    throw NoDaemon(fmt::format("no daemon listens on {}; {}", socket_.string(), advice));
  }
  throw Unreachable(fmt::format(
      "cannot reach the daemon on {}: {}{}", socket_.string(), std::strerror(error),
      error == EACCES ? "; run as root, or join the daemon's group, which is gpucanary unless you changed it" : ""));
}

Client::~Client() { close(descriptor_); }

Json Client::ask(const Json& request, const std::function<void(const Json&)>& on_progress) {
  const auto fail = [&](std::string_view how) {
    return Unreachable(fmt::format("the daemon on {} {}", socket_.string(), how));
  };
  const std::string line = to_line(request) + '\n';
  if (send(descriptor_, line.data(), line.size(), MSG_NOSIGNAL) < 0) throw fail("took no request");
  std::string received;
  for (std::size_t searched = 0;;) {
    if (const std::size_t end = received.find('\n', searched); end != std::string::npos) {
      Json message = Json::parse(std::string_view(received).substr(0, end), nullptr, false);
      if (!message.is_object()) throw fail("does not speak gpucanary's protocol");
      if (message.contains("ok")) return message;
      if (on_progress) on_progress(message["progress"]);
      received.erase(0, end + 1);
      searched = 0;
      continue;
    }
    searched = received.size();
    std::array<char, 64 << 10> chunk{};
    const ssize_t size = read(descriptor_, chunk.data(), chunk.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) throw fail(size < 0 && errno == EAGAIN ? "does not answer" : "went away without an answer");
    received.append(chunk.data(), static_cast<std::size_t>(size));
  }
}

}  // namespace gpucanary::control
