// The ledger's book-keeping: raising and resolving findings.

#include "daemon/health/ledger.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/quantity.hpp"

namespace gpucanary::health {

const Finding* GpuRecord::finding(const std::string& check, const ProbeKey& source) const {
  const auto found =
      std::ranges::find_if(findings, [&](const Finding& each) { return each.check == check && each.source == source; });
  return found == findings.end() ? nullptr : &*found;
}

bool GpuRecord::under_suspicion() const {
  return std::ranges::any_of(streaks, [&](const auto& streak) { return finding(streak.first) == nullptr; });
}

void GpuRecord::void_passes() {
  for (auto& [key, probe] : probes) probe.pass_age.reset();
}

Ledger::Ledger(const Clock& clock, const telemetry::Inventory& inventory, Journal& journal, config::ConfigPtr config,
               const std::vector<StoredGpu>& stored)
    : clock_(clock), inventory_(inventory), journal_(journal) {
  for (const StoredGpu& gpu : stored) records_[gpu.identity.gpu] = {gpu};
  configure(std::move(config));
}

void Ledger::configure(config::ConfigPtr config) {
  config_ = std::move(config);
  for (auto& [gpu, record] : records_) apply_config(record);
  ++revision_;
}

void Ledger::apply_config(GpuRecord& record) {
  record.expectations = config::expectations_of(record.identity, config_->overrides);
  const auto is_gone = [&](const ProbeKey& key) {
    const auto probe = config_->probe(key.probe);
    return !key.probe.empty() && (!probe || !probe->enabled);
  };
  std::erase_if(record.probes, [&](const auto& entry) { return is_gone(entry.first); });
  record.streaks.clear();
  // Nothing could clear these any more.
  resolve(record, [&](const Finding& finding) {
    const auto rule = config_->checks.find(finding.check);
    return !finding.sticky && (is_gone(finding.source) || rule == config_->checks.end() ||
                               !record.expectations.thresholds(rule->second).enabled);
  });
}

void Ledger::clear(const GpuId& gpu, bool with_baselines) {
  GpuRecord& record = records_.at(gpu);
  // A daemon that started paused has not looked yet, and must not take every GPU for removed.
  const bool is_gone =
      !inventory_.gpus.contains(gpu) && (inventory_.discovered || record.finding("gpu_lost") != nullptr);
  resolve(record, [](const Finding&) { return true; });
  if (is_gone) return drop(gpu);
  record.void_passes();
  record.streaks.clear();
  record.marks.recent_replays.clear();
  if (with_baselines) record.baselines = {};
  review_presence(record);
  journal_.save(record);
  ++revision_;
}

void Ledger::void_passes() {
  for (auto& [gpu, record] : records_) record.void_passes();
  ++revision_;
}

const telemetry::Readings& Ledger::readings_of(const GpuId& gpu) const {
  static const telemetry::Readings none;
  const auto found = inventory_.gpus.find(gpu);
  return found == inventory_.gpus.end() ? none : found->second.readings;
}

void Ledger::raise(GpuRecord& record, Finding finding) {
  const auto rule = config_->checks.find(finding.check);
  if (rule == config_->checks.end() || !record.expectations.thresholds(rule->second).enabled) return;
  if (const Finding* standing = record.finding(finding.check, finding.source)) {
    // The first evidence of a lasting fault is the one to keep.
    if (standing->sticky || (standing->measured == finding.measured && standing->summary == finding.summary)) return;
    finding.since = standing->since;
    record.findings[static_cast<std::size_t>(standing - record.findings.data())] = std::move(finding);
  } else {
    finding.since = clock_.wall_time();
    std::string detail = fmt::format("{}: {}", finding.check, finding.summary);
    if (finding.measured && finding.expected) {
      detail += fmt::format(" (measured {}, expected {} by {})", format_quantity(*finding.measured, finding.unit),
                            format_quantity(*finding.expected, finding.unit), finding.yardstick);
    }
    spdlog::log(finding.severity == Health::kFailed ? spdlog::level::err : spdlog::level::warn, "GPU {} is {}: {}",
                record.identity.gpu, name_of(finding.severity), detail);
    journal_.append(record.identity, Event{finding.since, "raised", detail});
    record.findings.push_back(std::move(finding));
  }
  journal_.save(record);
  ++revision_;
}

void Ledger::resolve(GpuRecord& record, const std::function<bool(const Finding&)>& which) {
  const auto resolved = std::erase_if(record.findings, [&](const Finding& finding) {
    if (!which(finding)) return false;
    spdlog::info("GPU {}: {} has cleared", record.identity.gpu, finding.check);
    journal_.append(record.identity, Event{clock_.wall_time(), "cleared", finding.check});
    return true;
  });
  if (resolved == 0) return;
  journal_.save(record);
  ++revision_;
}

void Ledger::resolve(GpuRecord& record, const std::string& check, const ProbeKey& source) {
  resolve(record, [&](const Finding& each) { return !each.sticky && each.check == check && each.source == source; });
}

void Ledger::drop(const GpuId& gpu) {
  journal_.erase(gpu);
  records_.erase(GpuId(gpu));
  ++revision_;
}

}  // namespace gpucanary::health
