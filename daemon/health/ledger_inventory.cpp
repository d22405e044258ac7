// Which card is in which slot, and whether it still answers.

#include <spdlog/spdlog.h>

#include <algorithm>

#include "daemon/health/ledger.hpp"

namespace gpucanary::health {
namespace {

using telemetry::Identity;
using telemetry::Presence;

bool differ(const std::string& a, const std::string& b) { return !a.empty() && !b.empty() && a != b; }

bool is_other_card(const Identity& one, const Identity& other) {
  // A card that can be partitioned may have been known by the UUID of one of its dies.
  const bool divisible = !other.partition_mode.empty() && other.gpu == physical_gpu(other.gpu);
  if (divisible && !one.serial.empty() && one.serial == other.serial) return false;
  return differ(one.uuid, other.uuid) || differ(one.serial, other.serial);
}

/// The GPUs that stand in place of one that is away: its card at another address, or the card's new partitions.
std::vector<GpuId> successors_of(const Identity& before, const telemetry::Inventory& inventory) {
  const auto still = inventory.gpus.find(before.gpu);
  const bool is_listed = still != inventory.gpus.end();
  if (is_listed && still->second.presence != Presence::kLost) return {};
  // GPUs answer one by one, so until discovery ends a missing partition may only be late.
  const bool is_dissolved = !is_listed && inventory.discovered;
  std::vector<GpuId> successors;
  for (const auto& [gpu, now] : inventory.gpus) {
    const bool has_its_uuid = !before.uuid.empty() && now.identity.uuid == before.uuid;
    if (now.presence != Presence::kLost && (same_card(gpu, before.gpu) ? is_dissolved : has_its_uuid)) {
      successors.push_back(gpu);
    }
  }
  return successors;
}

}  // namespace

void Ledger::review_inventory() {
  ++revision_;
  for (const auto& [gpu, seen] : inventory_.gpus) {
    const auto known = records_.find(gpu);
    const bool is_news = known == records_.end()
                             ? successors_of(seen.identity, inventory_).empty()
                             : seen.presence != Presence::kLost && known->second.identity != seen.identity;
    if (is_news) adopt(seen.identity);
  }
  std::vector<GpuId> succeeded;
  for (auto& [gpu, record] : records_) {
    if (const auto displaced = displaced_.extract(record.identity.uuid)) inherit(record, displaced.mapped());
    const std::vector<GpuId> successors = successors_of(record.identity, inventory_);
    for (const GpuId& successor : successors) {
      GpuRecord& heir = records_.at(successor);
      if (!differ(heir.identity.serial, record.identity.serial)) inherit(heir, record.findings);
    }
    if (!successors.empty()) succeeded.push_back(gpu);
  }
  for (const GpuId& gpu : succeeded) drop(gpu);
  for (auto& [gpu, record] : records_) review_presence(record);
}

void Ledger::adopt(const Identity& identity) {
  GpuRecord& record = records_[identity.gpu];
  std::vector<Finding> of_same_card;
  if (is_other_card(record.identity, identity)) {
    spdlog::info("GPU {} is another card now: {} was {}", identity.gpu, identity.uuid, record.identity.uuid);
    journal_.append(record.identity, Event{clock_.wall_time(), "replaced", "by " + identity.uuid});
    // New partitions of a card have new UUIDs.
    if (identity.gpu != physical_gpu(identity.gpu) && !differ(identity.serial, record.identity.serial)) {
      of_same_card = record.findings;
    } else if (!record.identity.uuid.empty()) {
      displaced_[record.identity.uuid] = record.findings;
    }
    record = {};
  }
  // A driver that is in trouble may not give these, and without them a later change of card would go unseen.
  const Identity known = std::exchange(record.identity, identity);
  if (identity.uuid.empty()) record.identity.uuid = known.uuid;
  if (identity.serial.empty()) record.identity.serial = known.serial;
  if (record.identity == known) return;
  if (!identity.driver.empty() && identity.driver != known.driver) record.void_passes();
  inherit(record, of_same_card);
  apply_config(record);
  journal_.save(record);
}

/// A card takes its lasting faults along. Its baselines belong to the slot, and stay behind.
void Ledger::inherit(GpuRecord& record, const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    if (!finding.sticky || record.finding(finding.check, finding.source) != nullptr) continue;
    record.findings.push_back(finding);
    journal_.save(record);
  }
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
