#include "daemon/schedule/timetable.hpp"

#include <algorithm>

namespace gpucanary::schedule {
namespace {

constexpr double kJitter = 0.1;
constexpr int kMostDoublings = 3;
constexpr Duration kLongestBackOff = std::chrono::hours(1);

Duration times(Duration duration, double factor) { return from_seconds(to_seconds(duration) * factor); }

}  // namespace

void Timetable::set(const config::Config& config, const std::vector<GpuId>& gpus, const std::vector<GpuId>& peers,
                    Instant now) {
  auto before = std::exchange(slots_, {});
  for (const config::ProbePtr& probe : config.probes) {
    if (!probe->enabled) continue;
    for (const protocol::Scope scope : probe->plugin->scopes) {
      const Duration interval = config.interval_of(*probe, scope);
      for (const GpuId& gpu : scope == protocol::Scope::kGpu ? gpus : peers) {
        const Entry entry{gpu, {probe->name, scope}};
        // Spread over its interval, so that a fleet that restarts together does not burn together.
        const Duration delay =
            probe->default_round ? Duration() : times(interval, std::uniform_real_distribution(kJitter, 1.0)(random_));
        Slot slot = before.try_emplace(entry, Slot{interval, now + delay}).first->second;
        if (interval != slot.interval) slot.due = std::min(slot.due, now + interval);
        slot.interval = interval;
        slot.default_round = probe->default_round;
        slots_.emplace(entry, slot);
      }
    }
  }
}

std::vector<Timetable::Entry> Timetable::take(Instant now, const std::function<bool(const Entry&)>& can_run) {
  std::set<Entry> wanted;
  for (const auto& [entry, slot] : slots_) {
    if (!slot.out && (slot.due <= now || (slot.owed && can_run(entry)))) wanted.insert(entry);
  }
  if (wanted.empty()) return {};
  // One factor for all, so that what ran together is due together again. Counting from now leaves no backlog.
  const double jitter = std::uniform_real_distribution(1 - kJitter, 1 + kJitter)(random_);
  std::vector<Entry> taken;
  for (auto& [entry, slot] : slots_) {
    const bool nearly_due = !slot.out && slot.due - now <= times(slot.interval, kJitter / 2);
    if (!nearly_due && !wanted.contains(entry)) continue;
    slot.due = now + times(slot.interval, jitter);
    slot.out = true;
    slot.owed = false;
    taken.push_back(entry);
  }
  return taken;
}

void Timetable::settle(const GpuId& gpu, const health::Run& run, Instant now) {
  const auto found = slots_.find({gpu, run.key});
  if (found == slots_.end() || !found->second.out) return;
  Slot& slot = found->second;
  slot.out = false;
  if (run.outcome == health::Outcome::kError || run.outcome == health::Outcome::kHang || run.reason == "after_hang") {
    const Duration delay = slot.interval * (1 << std::min(slot.failures++, kMostDoublings));
    slot.due = now + std::min(delay, std::max(slot.interval, kLongestBackOff));
  } else if (run.outcome == health::Outcome::kSkipped) {
    slot.owed = true;
  } else {
    slot.failures = 0;
  }
}

void Timetable::owe(const GpuId& gpu) {
  for (auto& [entry, slot] : slots_) {
    if (same_card(entry.first, gpu) && entry.second.scope == protocol::Scope::kGpu && slot.default_round)
      slot.owed = true;
  }
}

void Timetable::owe(const Entry& entry) {
  if (const auto found = slots_.find(entry); found != slots_.end()) found->second.owed = true;
}

std::optional<Instant> Timetable::next_due() const {
  std::optional<Instant> next;
  for (const auto& [entry, slot] : slots_) {
    if (!slot.out) next = std::min(next.value_or(slot.due), slot.due);
  }
  return next;
}

}  // namespace gpucanary::schedule
