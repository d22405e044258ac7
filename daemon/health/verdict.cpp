#include "daemon/health/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/exit_status.hpp"
#include "common/quantity.hpp"

namespace gpucanary::health {
namespace {

std::optional<Verdict> verdict_of_findings(const GpuRecord& record) {
  if (record.findings.empty()) return std::nullopt;
  const bool failed = std::ranges::count(record.findings, Health::kFailed, &Finding::severity) > 0;
  return Verdict{failed ? Health::kFailed : Health::kDegraded};
}

std::optional<Verdict> verdict_without_probes(const GpuRecord& record, const telemetry::Gpu* seen) {
  if (auto verdict = verdict_of_findings(record)) return verdict;
  if (seen == nullptr) return Verdict{.reason = "the driver does not list it"};
  if (seen->presence != telemetry::Presence::kAnswering) {
    return Verdict{.reason = seen->problem.empty() ? "telemetry has not answered yet" : seen->problem};
  }
  return std::nullopt;
}

Verdict healthy_unless_suspected(const GpuRecord& record) {
  if (!record.under_suspicion()) return {Health::kHealthy};
  return {.reason = "its telemetry looks wrong, and further sweeps have not confirmed it"};
}

Verdict no_pass(const Run& run) {
  const std::string& probe = run.key.probe;
  if (run.outcome == Outcome::kSkipped) return {.reason = fmt::format("{} was skipped: {}", probe, run.reason)};
  if (run.outcome == Outcome::kSlow) return {.reason = probe + " was slow, and reruns have not confirmed it"};
  return {.reason = fmt::format("{} gave no result: {}", probe, run.message.empty() ? run.reason : run.message)};
}

}  // namespace

Duration life_of_pass(const config::Config& config, const config::Probe& probe) {
  // A probe that is meant to run seldom, with its jitter, must not leave a gap.
  return std::max(config.max_age, config.interval_of(probe, protocol::Scope::kGpu) * 5 / 4);
}

Verdict standing_verdict(const GpuRecord& record, const telemetry::Gpu* seen, const config::Config& config,
                         bool passive) {
  if (auto verdict = verdict_without_probes(record, seen)) return *std::move(verdict);
  if (passive) return {Health::kHealthy};
  for (const config::ProbePtr& probe : config.default_round(protocol::Scope::kGpu)) {
    const auto known = record.probes.find({probe->name});
    if (known == record.probes.end() || !known->second.last) return {.reason = probe->name + " has not run yet"};
    const ProbeRecord& ran = known->second;
    const Duration life = life_of_pass(config, *probe);
    if (ran.pass_age && *ran.pass_age <= life) continue;
    if (!ran.last->is_pass()) return no_pass(*ran.last);
    if (!ran.pass_age) return {.reason = probe->name + " must pass again"};
    return {.reason = fmt::format("{} has not passed within {}", probe->name, format_duration(life))};
  }
  if (record.awaits_node_round) return {.reason = "its first round is under way"};
  return {Health::kHealthy};
}

Verdict verdict_of_runs(const GpuRecord& record, const telemetry::Gpu* seen, std::span<const Run> runs) {
  if (auto verdict = verdict_without_probes(record, seen)) return *std::move(verdict);
  const bool any_passed = std::ranges::count(runs, Outcome::kPassed, &Run::outcome) > 0;
  for (const Run& run : runs) {
    // The parts that need several idle GPUs do not apply without them.
    const bool lacked_peers = run.key.scope == protocol::Scope::kNode && run.reason == "no_idle_peer";
    if (!run.is_pass() && !(lacked_peers && any_passed)) return no_pass(run);
  }
  if (!any_passed) return {.reason = "none of the probes applies to it"};
  return healthy_unless_suspected(record);
}

Verdict verdict_of_divided_card(const GpuRecord& record, const telemetry::Gpu* seen, bool in_check) {
  if (auto verdict = verdict_without_probes(record, seen)) return *std::move(verdict);
  return in_check ? healthy_unless_suspected(record) : Verdict{Health::kHealthy};
}

void share_verdicts_within_cards(std::map<GpuId, Verdict>& verdicts) {
  const auto rank = [](const Verdict& verdict) {
    constexpr std::array kBestFirst = {Health::kHealthy, Health::kUnknown, Health::kDegraded, Health::kFailed};
    return std::ranges::find(kBestFirst, verdict.health) - kBestFirst.begin();
  };
  const std::map<GpuId, Verdict> own = verdicts;
  const auto pass_on = [&](const GpuId& from, const GpuId& to, const char* what) {
    if (rank(own.at(from)) > rank(verdicts.at(to))) verdicts[to] = {own.at(from).health, what + from};
  };
  for (const auto& [gpu, verdict] : own) {
    if (!own.contains(physical_gpu(gpu))) continue;
    pass_on(physical_gpu(gpu), gpu, "see its card, ");
    pass_on(gpu, physical_gpu(gpu), "see its partition ");
  }
}

bool fit_for_node_round(const GpuRecord& record) {
  const auto is_own = [](const ProbeKey& key) { return !key.probe.empty() && key.scope == protocol::Scope::kGpu; };
  const auto rules_out = [&](const Finding& each) { return each.severity == Health::kFailed || is_own(each.source); };
  const auto went_wrong = [&](const auto& entry) {
    const auto& last = entry.second.last;
    return is_own(entry.first) && !entry.first.deep && last &&
           (last->outcome == Outcome::kError || last->outcome == Outcome::kSlow);
  };
  return std::ranges::none_of(record.findings, rules_out) && std::ranges::none_of(record.probes, went_wrong);
}

int exit_code(std::span<const Health> states) {
  const auto any = [&](Health health) { return std::ranges::count(states, health) > 0; };
  if (any(Health::kDegraded) || any(Health::kFailed)) return kExitFault;
  return states.empty() || any(Health::kUnknown) ? kExitNoVerdict : 0;
}

}  // namespace gpucanary::health
