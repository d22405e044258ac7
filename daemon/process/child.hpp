#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/process/loop.hpp"

namespace gpucanary {

struct ChildExit {
  enum class Cause { kExited, kSignalled, kNotStarted, kBadOutput };
  Cause cause = Cause::kExited;
  /// The exit status or the signal.
  int code = 0;
  /// How it ended, with the last line that it wrote to standard error.
  std::string description;
};

/// A running program that speaks in lines. It dumps no core and dies with the daemon.
/// Destroying this kills the program, and no handler is called afterwards; a handler may destroy it.
class Child {
 public:
  static constexpr Bytes kMaxLine = 1 << 20;

  struct Handlers {
    /// If it throws, the child is stopped and its exit is kBadOutput.
    std::function<void(std::string_view line)> on_line;
    /// Called once, after the last line. A process that cannot be killed never gets here.
    std::function<void(const ChildExit&)> on_exit;
  };

  virtual ~Child() = default;
  virtual int pid() const = 0;
  virtual void send(std::string_view line) = 0;
  /// Asks first, with SIGTERM, and kills after `grace`. A later call can only bring the kill forward.
  virtual void stop(Duration grace) = 0;
};

using Launcher = std::function<std::unique_ptr<Child>(const std::filesystem::path& program, Child::Handlers)>;

/// Starts real processes. A failure to start arrives through on_exit.
Launcher process_launcher(Loop& loop);

}  // namespace gpucanary
