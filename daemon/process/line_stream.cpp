#include "daemon/process/line_stream.hpp"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/write.hpp>

namespace gpucanary {

struct LineStream::State : std::enable_shared_from_this<State> {
  static constexpr Bytes kMaxUnsent = 64 << 20;

  State(Loop& loop, int descriptor, Bytes line_limit, Handlers line_handlers)
      : stream(loop.context(), descriptor), max_line(line_limit), handlers(std::move(line_handlers)) {
    stream.non_blocking(true);
  }

  void await_input() {
    stream.async_wait(boost::asio::posix::descriptor_base::wait_read, [self = shared_from_this()](auto) {
      // One chunk a turn, so that endless output cannot starve the loop.
      self->read_chunk();
      if (self->reading) self->await_input();
    });
  }

  bool read_chunk() {
    if (!reading) return false;
    std::array<char, 16 << 10> chunk{};
    boost::system::error_code error;
    const std::size_t size = stream.read_some(boost::asio::buffer(chunk), error);
    if (error == boost::asio::error::would_block || error == boost::asio::error::interrupted) return false;
    if (error) {
      end(partial.empty() ? End::kClosed : End::kTruncated);
      return false;
    }
    for (std::string_view rest(chunk.data(), size); reading && !rest.empty();) {
      const std::size_t newline = rest.find('\n');
      partial += rest.substr(0, newline);
      if (partial.size() > max_line) end(End::kLineTooLong);
      if (!reading || newline == std::string_view::npos) break;
      rest.remove_prefix(newline + 1);
      handlers.on_line(std::exchange(partial, {}));
    }
    return true;
  }

  void end(End how) {
    reading = false;
    handlers.on_end(how);
  }

  void write_next() {
    if (!writing.empty()) return;
    // At once if it fits, since the loop may not be running yet. An error shows again below.
    boost::system::error_code ignored;
    unsent.erase(0, stream.write_some(boost::asio::buffer(unsent), ignored));
    if (unsent.empty()) return;
    writing = std::exchange(unsent, {});
    boost::asio::async_write(stream, boost::asio::buffer(writing), [self = shared_from_this()](auto error, auto) {
      self->writing.clear();
      if (!error) self->write_next();
      if (self->writing.empty() && self->on_sent) std::exchange(self->on_sent, nullptr)();
    });
  }

  boost::asio::posix::stream_descriptor stream;
  Bytes max_line;
  Handlers handlers;
  bool reading = true;
  std::string partial;
  std::string writing;
  std::string unsent;
  std::function<void()> on_sent;
};

LineStream::LineStream(Loop& loop, int descriptor, Bytes max_line, Handlers handlers)
    : state_(std::make_shared<State>(loop, descriptor, max_line, std::move(handlers))) {
  state_->await_input();
}

LineStream::~LineStream() {
  state_->reading = false;
  state_->on_sent = nullptr;
  boost::system::error_code ignored;
  state_->stream.close(ignored);  // NOLINT(bugprone-unused-return-value): it repeats `ignored`.
}

void LineStream::send(std::string_view line) {
  if (state_->unsent.size() > State::kMaxUnsent) return;
  state_->unsent.append(line).push_back('\n');
  state_->write_next();
}

void LineStream::when_sent(std::function<void()> done) {
  if (state_->writing.empty()) return done();
  state_->on_sent = std::move(done);
}

void LineStream::drain() {
  // Bounded, since a grandchild could keep writing. A socket's buffer holds far less.
  const auto state = state_;
  for (int chunks = 0; chunks < 256 && state->read_chunk();) ++chunks;
}

}  // namespace gpucanary
