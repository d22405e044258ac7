#include "daemon/health/telemetry_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/health/link.hpp"

namespace gpucanary::health {
namespace {

using Limit = std::optional<double>;

std::optional<Evidence> flag_is_set(const Observation& seen, std::string_view signal, const Labels& labels = {}) {
  const auto value = value_of(seen.readings, signal, labels);
  if (!value) return std::nullopt;
  return Evidence{.bad = *value != 0, .measured = value, .expected = 0};
}

std::optional<Evidence> link_below_maximum(const Observation& seen, Limit) {
  // An idle link slows down by design.
  const bool job_works = seen.user == User::kJob && value_of(seen.readings, "gpu_utilization_ratio").value_or(0) >= 0.5;
  const auto trained = Link::trained(seen.readings);
  const auto allowed = Link::allowed(seen.readings);
  if (!trained || !allowed || !(seen.link_loaded || job_works)) return std::nullopt;
  const bool narrow = trained->width < allowed->width;
  const bool slow = trained->generation < allowed->generation;
  // A job can keep the GPU busy and the link idle, and some GPUs then lower its speed.
  if (slow && !narrow && !seen.link_loaded) return std::nullopt;
  return Evidence{narrow || slow, trained->bytes_per_second(), allowed->bytes_per_second(),
                  fmt::format("{} where {} is possible", trained->text(), allowed->text())};
}

std::optional<Evidence> replay_rate(const Observation& seen, Limit limit) {
  constexpr auto kWindow = std::chrono::minutes(1);
  const auto total = value_of(seen.readings, "pcie_replays_total");
  if (!total || !limit) return std::nullopt;
  auto& recent = seen.marks.recent_replays;
  const Duration since = seen.now - std::exchange(seen.marks.replays_read_at, seen.now);
  if (const auto before = std::exchange(seen.marks.replays, total); before && *total > *before) {
    // Of what came during a long gap, such as a pause, the window gets only its share.
    recent.emplace_back(seen.now,
                        (*total - *before) * to_seconds(kWindow) / to_seconds(std::max<Duration>(since, kWindow)));
  }
  while (!recent.empty() && seen.now - recent.front().first > kWindow) recent.pop_front();
  double rate = 0;
  for (const auto& [when, replays] : recent) rate += replays / to_seconds(kWindow);
  return Evidence{rate > *limit, rate, limit, "", "limit"};
}

std::optional<Evidence> new_uncorrectable_errors(const Observation& seen, Limit) {
  std::optional<Evidence> evidence;
  // With MIG, the driver may give only the count over the card's life.
  const bool has_recent = std::ranges::count(seen.readings, "ecc_errors_total", &telemetry::Reading::signal) > 0;
  for (const auto& reading : seen.readings) {
    const bool is_lifetime = reading.signal == "ecc_lifetime_errors_total";
    if ((!is_lifetime && reading.signal != "ecc_errors_total") ||
        !std::ranges::includes(reading.labels, Labels{{"kind", "uncorrectable"}})) {
      continue;
    }
    const auto block = reading.labels.contains("block") ? reading.labels.at("block") : "";
    double& mark = seen.marks.uncorrectable.emplace(reading.signal + block, reading.value).first->second;
    const double added = reading.value - std::exchange(mark, reading.value);
    if (added > 0 && !(is_lifetime && has_recent)) evidence = Evidence{true, added, 0, block};
  }
  return evidence;
}

std::optional<Evidence> too_hot(const Observation& seen, Limit limit) {
  auto evidence = flag_is_set(seen, "throttled", {{"cause", "thermal_hardware"}});
  if (evidence) evidence = Evidence{.bad = evidence->bad, .detail = "the hardware slows it down"};
  for (const auto& reading : seen.readings) {
    if (reading.signal != "temperature_celsius") continue;
    Labels slowdown = reading.labels;
    slowdown["limit"] = "slowdown";
    const auto ceiling = limit ? limit : value_of(seen.readings, "temperature_limit_celsius", slowdown);
    if (!ceiling) continue;
    if (reading.value >= *ceiling) {
      return Evidence{true, reading.value, ceiling, "sensor " + slowdown["sensor"], limit ? "limit" : "hardware"};
    }
    if (!evidence) evidence = Evidence{};
  }
  return evidence;
}

std::optional<Evidence> memory_in_use_while_idle(const Observation& seen, Limit limit) {
  const auto used = value_of(seen.readings, "memory_used_bytes");
  const auto total = value_of(seen.readings, "memory_total_bytes");
  if (seen.user != User::kNobody || !used || !total || *total <= 0 || !limit) return std::nullopt;
  return Evidence{*used / *total > *limit, *used / *total, limit, "", "limit"};
}

const std::vector<DaemonCheck> kDaemonChecks = {
    {.rule = {.name = "wrong_data",
              .summary = "A probe got wrong data back",
              .next_step = "Drain the GPU and distrust its recent results. Run `gpucanary check --deep`, send "
                           "`gpucanary report` to the vendor, and run `gpucanary clear` after the repair."},
     .severity = Health::kFailed,
     .sticky = true},
    {.rule = {.name = "probe_hang",
              .summary = "A probe hung",
              .next_step = "Drain the GPU, look for driver errors in the kernel log, and reset it or reboot."},
     .severity = Health::kFailed},
    {.rule = {.name = "telemetry_hang",
              .summary = "A driver call on this GPU does not return",
              .next_step = "Drain the GPU, look for driver errors in the kernel log, and reset it or reboot."},
     .severity = Health::kFailed},
    {.rule = {.name = "gpu_lost",
              .summary = "The GPU is gone",
              .next_step = "Drain the node and power-cycle it; if the GPU stays away, check its seat and power. If it "
                           "was removed on purpose, run `gpucanary clear`."},
     .severity = Health::kFailed},
    {.rule = {.name = "driver_event",
              .summary = "The driver reported a fatal error",
              .next_step = "Drain and reset the GPU, run `gpucanary check --deep`, and then `gpucanary clear`."},
     .severity = Health::kFailed,
     .sticky = true},
    {.rule = {.name = "ecc_uncorrectable",
              .summary = "New uncorrectable memory errors",
              .next_step = "Drain and reset the GPU so that it retires the memory, run `gpucanary check --deep`, and "
                           "then `gpucanary clear`. Replace it if this recurs."},
     .severity = Health::kFailed,
     .sticky = true,
     .confirmations = 1,
     .examine = new_uncorrectable_errors},
    {.rule = {.name = "row_remap_failure",
              .summary = "The GPU could not replace bad memory",
              .next_step = "Drain the GPU and have it replaced; attach `gpucanary report`."},
     .severity = Health::kFailed,
     .confirmations = 1,
     .examine = [](const Observation& seen, Limit) { return flag_is_set(seen, "row_remap_failed"); }},
    {.rule = {.name = "reset_required",
              .summary = "The driver asks for a reset",
              .next_step = "Drain the GPU, run `gpucanary pause`, reset it or reboot, and run `gpucanary resume`."},
     .severity = Health::kFailed,
     .confirmations = 1,
     .examine = [](const Observation& seen, Limit) { return flag_is_set(seen, "reset_required"); }},
    {.rule = {.name = "pcie_link",
              .unit = "bytes_per_second",
              .summary = "The PCIe link runs below its maximum under load",
              .next_step = "Power-cycle the node, and run `gpucanary check`. If the link is still narrow or slow, "
                           "reseat the card and its riser or cable."},
     .examine = link_below_maximum},
    {.rule = {.name = "pcie_replays",
              .unit = "per_second",
              .thresholds = {.limit = 1},
              .summary = "The PCIe link keeps resending packets",
              .next_step = "Reseat the card and its riser or cable, and look for AER messages in the kernel log.",
              .tunable = {"limit"}},
     .examine = replay_rate},
    {.rule = {.name = "power_brake",
              .summary = "The chassis applies the hardware power brake",
              .next_step = "Check the power supplies, the GPU's power cables and the BMC's event log."},
     .examine =
         [](const Observation& seen, Limit) {
           return flag_is_set(seen, "throttled", {{"cause", "power_brake"}});
         }},
    {.rule = {.name = "overheating",
              .unit = "celsius",
              .summary = "The GPU is overheating",
              .next_step = "Check the fans, the airflow or coolant, and the heat sink.",
              .tunable = {"limit"}},
     .examine = too_hot},
    {.rule = {.name = "memory_missing",
              .unit = "ratio",
              .thresholds = {.limit = 0.05},
              .summary = "Memory is in use with no process on the GPU",
              .next_step = "Look for a dead job's leftovers with `fuser -v` on the GPU's device file; else reset it.",
              .tunable = {"limit"}},
     .examine = memory_in_use_while_idle},
};

}  // namespace

Finding DaemonCheck::finding(const Evidence& evidence) const {
  return {.check = rule.name,
          .severity = severity,
          .sticky = sticky,
          .summary = evidence.detail.empty() ? rule.summary : fmt::format("{}: {}", rule.summary, evidence.detail),
          .next_step = rule.next_step,
          .measured = evidence.measured,
          .expected = evidence.expected,
          .unit = rule.unit,
          .yardstick = evidence.measured ? evidence.yardstick : ""};
}

std::span<const DaemonCheck> daemon_checks() { return kDaemonChecks; }

const DaemonCheck& daemon_check(std::string_view name) {
  return *std::ranges::find(
      kDaemonChecks, name, [](const DaemonCheck& check) -> auto& { return check.rule.name; });
}

}  // namespace gpucanary::health
