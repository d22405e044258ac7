#pragma once

#include <utility>

#include "daemon/process/lifetime.hpp"
#include "daemon/telemetry/monitor.hpp"

namespace gpucanary::telemetry {

/// The inventory, and the news of its changes. News goes out on a later turn of the loop and in order,
/// so that a listener may call back into the monitor without catching it halfway through a change.
class Bulletin {
 public:
  /// `summarize` brings up to date what follows from the GPUs, before each delivery that needs it.
  Bulletin(Clock& time, std::function<void()> summarize) : clock(time), summarize_(std::move(summarize)) {}

  void post(std::function<void()> action) {
    queue_.push_back(std::move(action));
    if (!delivery_) delivery_ = clock.after({}, [this] { deliver(); });
  }

  template <typename... Parameters, typename... Arguments>
  void tell(std::function<void(Parameters...)> Monitor::Listener::*handler, const Arguments&... arguments) {
    post([=, this] {
      if (listener.*handler) (listener.*handler)(arguments...);
    });
  }

  /// Something happened that may change `discovered` or `problems`.
  void review() {
    if (std::exchange(review_due_, true)) return;
    post([this] {
      summarize_();
      review_due_ = false;
      if (std::exchange(changed_, false) && listener.on_inventory) listener.on_inventory();
    });
  }

  void changed() {
    changed_ = true;
    review();
  }

  Clock& clock;
  Inventory inventory;
  Monitor::Listener listener;

 private:
  void deliver() {
    // A listener may destroy the monitor.
    const auto run = lifetime_.guard([](const std::function<void()>& action) { action(); });
    const Clock::Alarm running = std::exchange(delivery_, nullptr);
    for (const auto& action : std::exchange(queue_, {})) run(action);
  }

  std::function<void()> summarize_;
  std::vector<std::function<void()>> queue_;
  Clock::Alarm delivery_;
  bool review_due_ = false;
  bool changed_ = false;
  Lifetime lifetime_;
};

}  // namespace gpucanary::telemetry
