#include "daemon/process/child.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <cstring>
#include <optional>

#include "common/text.hpp"
#include "daemon/process/line_stream.hpp"

namespace gpucanary {
namespace {

constexpr int kExecFailed = 127;

/// Runs between fork and exec, so it makes async-signal-safe calls only.
[[noreturn]] void become(const char* program, pid_t parent, int channel, int errors) {
  for (const int signal : {SIGTERM, SIGHUP, SIGINT, SIGCHLD, SIGPIPE}) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kExecFailed);
  // Its own group keeps Ctrl-C with the parent, which cancels in order.
  setpgid(0, 0);
  // The kernel ignores a limit of 0 when cores go to a pipe, but takes 1 to mean none.
  const rlimit no_core{1, 1};
  setrlimit(RLIMIT_CORE, &no_core);
  // Short of memory, the kernel should take our child before any job.
  if (const int score = open("/proc/self/oom_score_adj", O_WRONLY); score >= 0) std::ignore = write(score, "1000", 4);
  dup2(channel, STDIN_FILENO);
  dup2(channel, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execl(program, program, nullptr);
  const char* reason = strerrordesc_np(errno);
  std::ignore = write(STDERR_FILENO, reason, std::strlen(reason));
  std::ignore = write(STDERR_FILENO, "\n", 1);
  _exit(kExecFailed);
}

/// Outlives its Child until the process has been reaped.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(Loop& loop, std::filesystem::path program, Child::Handlers handlers)
      : loop_(loop), program_(std::move(program)), handlers_(std::move(handlers)), exits_(loop.context(), SIGCHLD) {}

  void start() {
    std::array<int, 2> channel{-1, -1};
    std::array<int, 2> errors{-1, -1};
    int failure = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) != 0 ||
        pipe2(errors.data(), O_CLOEXEC) != 0) {
      failure = errno;
    } else {
      failure = fork_program(channel[1], errors[1]);
    }
    close(channel[1]);
    close(errors[1]);
    if (failure != 0) {
      close(channel[0]);
      close(errors[0]);
      last_error_ = std::strerror(failure);
      loop_.post([self = shared_from_this()] { self->finish(W_EXITCODE(kExecFailed, 0)); });
      return;
    }
    channel_.emplace(loop_, channel[0], Child::kMaxLine,
                     LineStream::Handlers{[this](auto line) { deliver(line); }, [this](auto end) { on_end(end); }});
    errors_.emplace(
        loop_, errors[0], Child::kMaxLine,
        LineStream::Handlers{[this](auto line) { log_error(line); }, [this](auto end) { refuse_if_too_long(end); }});
    await_exit();
  }

  pid_t pid() const { return pid_; }

  void send(std::string_view line) {
    if (channel_) channel_->send(line);
  }

  void stop(Duration grace) {
    const Instant kill_at = loop_.now() + grace;
    if (kill_at_ && *kill_at_ <= kill_at) return;
    if (!kill_at_) signal(SIGTERM);
    kill_at_ = kill_at;
    kill_alarm_ = loop_.after(grace, [this] { signal(SIGKILL); });
  }

  void abandon() {
    wanted_ = false;
    signal(SIGKILL);
  }

 private:
  int fork_program(int channel, int errors) {
    // Until the child has reset its handlers, a signal to it would run ours.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ == 0) become(program_.c_str(), parent, channel, errors);
    const int failure = pid_ < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    running_ = pid_ > 0;
    return failure;
  }

  void signal(int number) const {
    if (running_) kill(pid_, number);
  }

  void deliver(std::string_view line) {
    if (!wanted_ || !bad_output_.empty()) return;
    try {
      handlers_.on_line(line);
    } catch (const std::exception& error) {
      refuse_output(error.what());
    }
  }

  /// The stream is read no further, so the child would block on its next write and pass for hung.
  void refuse_if_too_long(LineStream::End end) {
    if (end == LineStream::End::kLineTooLong) refuse_output("a line of more than 1 MiB");
  }

  void on_end(LineStream::End end) {
    refuse_if_too_long(end);
    truncated_ = end == LineStream::End::kTruncated;
  }

  void refuse_output(std::string_view why) {
    bad_output_ = printable(why, 200);
    stop(std::chrono::milliseconds(500));
  }

  void log_error(std::string_view line) {
    if (line.empty()) return;
    last_error_ = printable(line, 300);
    if (++error_lines_ <= 50) spdlog::warn("{}: {}", program_.filename().string(), last_error_);
  }

  void await_exit() {
    exits_.async_wait([self = shared_from_this()](boost::system::error_code error, int) {
      if (error) return;
      siginfo_t info{};
      waitid(P_PID, static_cast<id_t>(self->pid_), &info, WEXITED | WNOHANG | WNOWAIT);
      if (info.si_pid == 0) return self->await_exit();
      // Until it is reaped, its group's number cannot be reused.
      kill(-self->pid_, SIGKILL);
      int status = 0;
      waitpid(self->pid_, &status, 0);
      self->running_ = false;
      self->errors_->drain();
      self->channel_->drain();
      self->finish(status);
    });
  }

  void finish(int status) {
    channel_.reset();
    errors_.reset();
    kill_alarm_.reset();
    if (wanted_) handlers_.on_exit(describe(status));
  }

  ChildExit describe(int status) const {
    using Cause = ChildExit::Cause;
    const auto exit = [&](Cause cause, int code, const std::string& how) {
      return ChildExit{cause, code, last_error_.empty() ? how : fmt::format("{}: {}", how, last_error_)};
    };
    if (!bad_output_.empty()) return {Cause::kBadOutput, 0, "wrote malformed output: " + bad_output_};
    if (WIFSIGNALED(status)) {
      const int number = WTERMSIG(status);
      // Real-time signals have no name.
      const char* name = sigabbrev_np(number);
      return exit(Cause::kSignalled, number,
                  name ? fmt::format("died of SIG{}", name) : fmt::format("died of signal {}", number));
    }
    const int code = WEXITSTATUS(status);
    if (code == kExecFailed) return exit(Cause::kNotStarted, code, "could not be started from " + program_.string());
    if (truncated_) return exit(Cause::kBadOutput, code, "stopped in the middle of a line");
    return exit(Cause::kExited, code, fmt::format("exited with status {}", code));
  }

  Loop& loop_;
  std::filesystem::path program_;
  Child::Handlers handlers_;
  boost::asio::signal_set exits_;
  pid_t pid_ = -1;
  bool running_ = false;
  bool wanted_ = true;
  bool truncated_ = false;
  std::optional<LineStream> channel_;
  std::optional<LineStream> errors_;
  std::optional<Instant> kill_at_;
  Clock::Alarm kill_alarm_;
  std::string bad_output_;
  std::string last_error_;
  std::size_t error_lines_ = 0;
};

class ProcessChild final : public Child {
 public:
  explicit ProcessChild(std::shared_ptr<Process> process) : process_(std::move(process)) { process_->start(); }
  ~ProcessChild() override { process_->abandon(); }

  int pid() const override { return process_->pid(); }
  void send(std::string_view line) override { process_->send(line); }
  void stop(Duration grace) override { process_->stop(grace); }

 private:
  std::shared_ptr<Process> process_;
};

}  // namespace

Launcher process_launcher(Loop& loop) {
  return [&loop](const std::filesystem::path& program, Child::Handlers handlers) -> std::unique_ptr<Child> {
    return std::make_unique<ProcessChild>(std::make_shared<Process>(loop, program, std::move(handlers)));
  };
}

}  // namespace gpucanary
