#include "daemon/schedule/turns.hpp"

namespace gpucanary::schedule {

Turns::Ticket Turns::request(std::function<void()> on_turn) {
  const auto place = queue_.insert(queue_.end(), std::move(on_turn));
  if (place == queue_.begin()) serve_first();
  return {this, [this, place](void*) {
            const bool was_first = place == queue_.begin();
            queue_.erase(place);
            if (!was_first) return;
            lock_.unlock();
            serve_first();
          }};
}

void Turns::serve_first() {
  alarm_ = queue_.empty() ? nullptr : clock_.after({}, [this] { poll(); });
}

void Turns::poll() {
  const bool locked = lock_.try_lock();
  if (locked) waited_ = {};
  if (locked || waited_ >= kLongestWait) return std::exchange(queue_.front(), nullptr)();
  // Uneven, so that two contenders do not keep colliding.
  const std::chrono::microseconds pause(4000 + random_() % 4000);
  waited_ += pause;
  alarm_ = clock_.after(pause, [this] { poll(); });
}

}  // namespace gpucanary::schedule
