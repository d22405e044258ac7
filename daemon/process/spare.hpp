#pragma once

#include <map>

#include "daemon/process/child.hpp"

namespace gpucanary {

/// Programs that are started ahead of need, so that their loading overlaps with other work. They must do nothing
/// until they are sent a line.
class Spares {
 public:
  explicit Spares(Launcher launcher) : launcher_(std::move(launcher)) {}

  void start(const std::filesystem::path& program);
  /// Hands out the program's spare if it is still there, and else starts it now.
  Launcher launcher();
  /// Calls `done` once those that nobody took have gone.
  void dismiss(const std::function<void()>& done);

 private:
  struct Spare {
    std::shared_ptr<Child::Handlers> handlers;
    std::unique_ptr<Child> child;
  };

  Launcher launcher_;
  std::map<std::filesystem::path, Spare> waiting_;
  std::function<void()> on_none_left_;
};

}  // namespace gpucanary
