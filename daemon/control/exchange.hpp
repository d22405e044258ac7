// The control protocol: one JSON line with a "command", answered by one with "ok". Before that answer, a check
// also sends lines with "progress".
#pragma once

#include <functional>
#include <memory>

#include "common/exit_status.hpp"
#include "common/json.hpp"

namespace gpucanary::control {

/// The way back to one client.
struct Exchange {
  std::function<void(const Json&)> send_progress;
  /// Only the first answer counts.
  std::function<void(const Json&)> answer;
  /// The command may set this, to hear that the client no longer waits.
  std::function<void()> on_hang_up;
};

using ExchangePtr = std::shared_ptr<Exchange>;
using Handler = std::function<void(const Json& request, const ExchangePtr&)>;

inline Json refusal(std::string_view error, int exit_code) {
  return {{"ok", false}, {"error", error}, {"exit", exit_code}};
}

}  // namespace gpucanary::control
