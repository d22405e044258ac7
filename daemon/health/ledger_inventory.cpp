// Which card is in which slot, and whether it still answers.

#include <spdlog/spdlog.h>

#include <algorithm>

#include "daemon/health/ledger.hpp"

namespace gpucanary::health {
namespace {

using telemetry::Identity;
using telemetry::Presence;

bool is_other_card(const Identity& one, const Identity& other) {
  const auto differ = [](const std::string& a, const std::string& b) { return !a.empty() && !b.empty() && a != b; };
  // A card that can be partitioned may have been known by the UUID of one of its dies.
  const bool divisible = !other.partition_mode.empty() && other.gpu == physical_gpu(other.gpu);
  if (divisible && !one.serial.empty() && one.serial == other.serial) return false;
  return differ(one.uuid, other.uuid) || differ(one.serial, other.serial);
}

/// Whether `now` is the card that `before` was, at another address or in other partitions.
bool succeeds(const Identity& now, const Identity& before, const telemetry::Inventory& inventory) {
  const auto still = inventory.gpus.find(before.gpu);
  if (still != inventory.gpus.end() && still->second.presence != Presence::kLost &&
      !is_other_card(still->second.identity, before)) {
    return false;
  }
  if (physical_gpu(now.gpu) == physical_gpu(before.gpu) && now.gpu != before.gpu) return true;
  return now.gpu != before.gpu && !now.uuid.empty() && now.uuid == before.uuid;
}

}  // namespace

void Ledger::review_inventory() {
  ++revision_;
  // A card that is now at another address, or in other partitions, is not lost at its old one.
  const auto has_moved = [this](const Identity& identity) {
    const auto seen = inventory_.gpus.find(identity.gpu);
    if (seen != inventory_.gpus.end() && seen->second.presence != Presence::kLost) return false;
    return std::ranges::any_of(inventory_.gpus, [&](const auto& entry) {
      return entry.second.presence != Presence::kLost && succeeds(entry.second.identity, identity, inventory_);
    });
  };
  const auto is_news = [&](const auto& entry) {
    const auto known = records_.find(entry.first);
    if (known == records_.end()) return !has_moved(entry.second.identity);
    return entry.second.presence != Presence::kLost && known->second.identity != entry.second.identity;
  };
  if (std::ranges::any_of(inventory_.gpus, is_news)) {
    const std::map<GpuId, StoredGpu> before(records_.begin(), records_.end());
    for (const auto& entry : inventory_.gpus) {
      if (is_news(entry)) adopt(entry.second.identity, before);
    }
  }
  std::vector<GpuId> moved;
  for (const auto& [gpu, record] : records_) {
    if (has_moved(record.identity)) moved.push_back(gpu);
  }
  for (const GpuId& gpu : moved) drop(gpu);
  for (auto& [gpu, record] : records_) review_presence(record);
}

void Ledger::adopt(const Identity& identity, const std::map<GpuId, StoredGpu>& before) {
  GpuRecord& record = records_[identity.gpu];
  if (is_other_card(record.identity, identity)) {
    spdlog::info("GPU {} is another card now: {} was {}", identity.gpu, identity.uuid, record.identity.uuid);
    journal_.append(record.identity, Event{clock_.wall_time(), "replaced", "by " + identity.uuid});
    record = {};
  }
  // A driver that is in trouble may not give these, and without them a later change of card would go unseen.
  const Identity known = std::exchange(record.identity, identity);
  if (identity.uuid.empty()) record.identity.uuid = known.uuid;
  if (identity.serial.empty()) record.identity.serial = known.serial;
  if (record.identity == known) return;
  if (!identity.driver.empty() && identity.driver != known.driver) record.void_passes();

  // A card takes its lasting faults along. Its baselines belong to the slot, and stay behind.
  for (const auto& [gpu, earlier] : before) {
    if (!succeeds(identity, earlier.identity, inventory_)) continue;
    for (const Finding& finding : earlier.findings) {
      if (finding.sticky && record.finding(finding.check, finding.source) == nullptr)
        record.findings.push_back(finding);
    }
  }
  apply_config(record);
  journal_.save(record);
}

void Ledger::review_presence(GpuRecord& record) {
  const GpuId& gpu = record.identity.gpu;
  const auto seen = inventory_.gpus.find(gpu);
  if (seen == inventory_.gpus.end()) {
    // On the bus and unseen, it may only be hidden from us, which is no fault of its own.
    if (inventory_.discovered && inventory_.on_bus && std::ranges::count(*inventory_.on_bus, physical_gpu(gpu)) == 0) {
      raise(record, daemon_check("gpu_lost").finding({.detail = "it is not on the PCI bus"}));
    }
    return;
  }
  const Presence presence = seen->second.presence;
  if (presence != Presence::kHung) record.hung_since.reset();
  if (presence == Presence::kLost) {
    raise(record, daemon_check("gpu_lost").finding({.detail = seen->second.problem}));
    record.void_passes();
  } else if (presence == Presence::kHung) {
    if (!record.hung_since) record.hung_since = clock_.now();
    if (clock_.now() - *record.hung_since >= config_->timeout) {
      raise(record, daemon_check("telemetry_hang").finding({}));
    }
  } else if (presence == Presence::kAnswering) {
    resolve(record, "gpu_lost");
    resolve(record, "telemetry_hang");
  }
}

}  // namespace gpucanary::health
