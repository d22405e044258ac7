// Findings and baselines from the probes' results.

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "daemon/health/ledger.hpp"
#include "daemon/health/link.hpp"
#include "daemon/health/verdict.hpp"

namespace gpucanary::health {
namespace {

bool can_judge_speed(const Attempt& attempt) {
  return attempt.result.outcome == protocol::Outcome::kMeasured && attempt.mode != protocol::Mode::kShared;
}

Outcome outcome_before_judging(const Attempt& attempt) {
  switch (attempt.result.outcome) {
    case protocol::Outcome::kMeasured:
      return Outcome::kPassed;
    case protocol::Outcome::kWrongData:
      return Outcome::kWrongData;
    case protocol::Outcome::kInconclusive:
      return Outcome::kInconclusive;
    case protocol::Outcome::kNotApplicable:
      return Outcome::kNotApplicable;
    default:
      return attempt.hung ? Outcome::kHang : Outcome::kError;
  }
}

Finding slow_finding(const config::CheckRule& rule, const ProbeKey& source, const protocol::Reading& reading,
                     const Judgement& judgement) {
  std::vector<std::string> labels;
  for (const auto& [label, value] : reading.labels) labels.push_back(fmt::format("{}={}", label, value));
  return {.check = rule.name,
          .source = source,
          .summary = labels.empty() ? rule.summary : fmt::format("{} ({})", rule.summary, fmt::join(labels, ", ")),
          .next_step = rule.next_step,
          .labels = reading.labels,
          .measured = reading.value,
          .expected = judgement.expected,
          .unit = rule.unit,
          .yardstick = judgement.yardstick};
}

}  // namespace

/// What one check makes of one attempt.
struct Ledger::Assessment {
  std::string check;
  ProbeKey source;
  std::optional<Finding> fault;
  bool clears = false;
};

std::map<std::string, double> Ledger::facts(const GpuId& gpu) const {
  auto facts = records_.at(gpu).expectations.facts;
  if (const auto link = Link::allowed(readings_of(physical_gpu(gpu)))) {
    facts.emplace("link_bandwidth", link->bytes_per_second());
  }
  return facts;
}

/// All that may rightly change a reading. The driver's version is not part of it: an upgrade must not cost speed.
std::string Ledger::conditions_of(const Attempt& attempt) const {
  std::string conditions = attempt.scope == protocol::Scope::kNode ? "node " : "";
  conditions += attempt.probe->plugin->name;
  for (const auto& [name, value] : attempt.probe->options(attempt.mode)) {
    std::visit([&, &option = name](const auto& held) { conditions += fmt::format(" {}={}", option, held); }, value);
  }
  const GpuId& gpu = attempt.result.gpu;
  conditions += " " + records_.at(gpu).identity.partition_mode;
  std::set<std::string> limits;
  for (const auto& reading : readings_of(physical_gpu(gpu))) {
    if (reading.signal != "power_cap_watts" && reading.signal != "clock_limit_hertz") continue;
    limits.insert(fmt::format("{}={}", series_name({reading.signal, reading.labels}), reading.value));
  }
  return fmt::format("{} {}", conditions, fmt::join(limits, " "));
}

Run Ledger::skip(const GpuId& gpu, const ProbeKey& key, const std::string& reason) {
  Run run{.key = key, .reason = reason, .time = clock_.wall_time()};
  const auto configured = config_->probe(key.probe);
  if (!records_.contains(gpu) || !configured || !configured->enabled) return run;
  ProbeRecord& probe = records_.at(gpu).probes[key];
  ++probe.skips[reason];
  if (!probe.last || probe.last->outcome == Outcome::kSkipped) probe.last = run;
  ++revision_;
  return run;
}

/// Its link and its limits are unknown then, and with them what to hold its speed against.
bool Ledger::lacks_telemetry(const Attempt& attempt) const {
  return can_judge_speed(attempt) && readings_of(physical_gpu(attempt.result.gpu)).empty();
}

void Ledger::offer(const Attempt& attempt) {
  if (lacks_telemetry(attempt)) return;
  if (!can_judge_speed(attempt) || config_->has_retired(*attempt.probe) || !records_.contains(attempt.result.gpu))
    return;
  auto& reference = records_.at(attempt.result.gpu).probes[attempt.key()].reference;
  reference = {conditions_of(attempt), clock_.now()};
  for (const auto& reading : attempt.result.readings) reference.values[series_name(reading)] = reading.value;
}

References Ledger::references_for(const GpuRecord& record, const Attempt& attempt, const config::CheckRule& rule,
                                  const protocol::Reading& reading, const std::string& conditions) const {
  const std::string series = series_name(reading);
  const GpuId& gpu = record.identity.gpu;
  References references;
  if (const auto known = facts(gpu); known.contains(rule.fact)) references.hardware = known.at(rule.fact);
  const ProbeKey key = attempt.key();
  if (!key.deep) references.baseline = record.baselines.value(key.probe, conditions, reading);
  references.wander = record.baselines.wander(key.probe, conditions, reading, rule.worse);

  const auto link = Link::allowed(readings_of(physical_gpu(gpu)));
  for (const auto& [id, other] : records_) {
    const auto probe = other.probes.find(key);
    if (id == gpu || probe == other.probes.end() || other.identity.model != record.identity.model) continue;
    const auto& [their_conditions, at, values] = probe->second.reference;
    if (their_conditions != conditions || clock_.now() - at > config_->max_age || !values.contains(series)) continue;
    if (attempt.probe->plugin->uses_link && Link::allowed(readings_of(physical_gpu(id))) != link) continue;
    references.siblings.push_back(values.at(series));
  }
  return references;
}

std::vector<Ledger::Assessment> Ledger::assess(GpuRecord& record, const Attempt& attempt, Run& run) const {
  const std::string conditions = conditions_of(attempt);
  std::vector<Assessment> assessments;
  for (const config::CheckRule& rule : attempt.probe->plugin->checks) {
    const Finding* standing = record.finding(rule.name, run.key);
    Assessment assessment{rule.name, run.key};
    std::vector<JudgedReading*> covered;
    std::vector<std::pair<protocol::Reading, References>> series;
    for (JudgedReading& each : run.readings) {
      if (!rule.covers(each.reading.metric, each.reading.labels)) continue;
      covered.push_back(&each);
      series.emplace_back(each.reading, references_for(record, attempt, rule, each.reading, conditions));
    }
    const config::Thresholds thresholds = record.expectations.thresholds(rule);
    const auto judgements = judge_together(series, rule, thresholds);
    bool all_clear = true;
    bool saw_standing = false;
    for (std::size_t i = 0; i < covered.size(); ++i) {
      auto& [reading, shown, awaits] = *covered[i];
      const auto& judgement = judgements[i];
      // A node probe visits the links in turn, and one link cannot clear another's finding.
      saw_standing |=
          standing != nullptr && (attempt.scope == protocol::Scope::kGpu || standing->labels == reading.labels);
      if (!judgement && thresholds.enabled) awaits = rule.name;
      if (!judgement) continue;
      if (!shown || shown->ok) shown = judgement;
      all_clear &= judgement->clears;
      if (!judgement->ok && !assessment.fault) assessment.fault = slow_finding(rule, run.key, reading, *judgement);
    }
    assessment.clears = saw_standing && all_clear;
    assessments.push_back(std::move(assessment));
  }

  const DaemonCheck& link = daemon_check("pcie_link");
  if (attempt.probe->plugin->uses_link && record.expectations.thresholds(link.rule).enabled) {
    telemetry::Readings readings = attempt.under_load;
    if (!Link::trained(readings)) return assessments;
    std::ranges::copy(readings_of(physical_gpu(record.identity.gpu)), std::back_inserter(readings));
    if (const auto evidence = link.examine({readings, record.marks, clock_.now(), User::kWorker, true}, std::nullopt)) {
      assessments.push_back(
          {link.rule.name, {}, evidence->bad ? std::optional(link.finding(*evidence)) : std::nullopt, !evidence->bad});
    }
  }
  return assessments;
}

/// Says whether the run is beyond doubt, with nothing slow in it and no finding left standing.
bool Ledger::judge_speed(GpuRecord& record, const Attempt& attempt, Run& run, Strikes& strikes) {
  const Strikes before = std::exchange(strikes, {});
  bool good = true;
  for (Assessment& assessment : assess(record, attempt, run)) {
    const bool stands = record.finding(assessment.check, assessment.source) != nullptr;
    if (assessment.fault) {
      run.outcome = Outcome::kSlow;
      const int count = (before.contains(assessment.check) ? before.at(assessment.check) : 0) + 1;
      if (stands || count >= kStrikesForFinding) {
        raise(record, *std::move(assessment.fault));
      } else {
        strikes[assessment.check] = count;
      }
    } else if (assessment.clears) {
      resolve(record, assessment.check, assessment.source);
    }
    good &= record.finding(assessment.check, assessment.source) == nullptr;
  }
  return good && run.outcome == Outcome::kPassed;
}

void Ledger::learn(GpuRecord& record, const Attempt& attempt) {
  std::vector<protocol::Reading> judged;
  std::vector<protocol::Reading> host_bound;
  for (const auto& reading : attempt.result.readings) {
    auto rules = attempt.probe->plugin->checks |
                 std::views::filter([&](const auto& rule) { return rule.covers(reading.metric, reading.labels); });
    const auto has_alone = [&](const auto& rule) { return record.expectations.thresholds(rule).alone.has_value(); };
    if (!rules.empty()) judged.push_back(reading);
    if (std::ranges::any_of(rules, has_alone)) host_bound.push_back(reading);
  }
  if (record.baselines.learn(attempt.probe->name, conditions_of(attempt), judged, host_bound)) journal_.save(record);
}

Run Ledger::judge(const Attempt& attempt, Strikes& strikes) {
  const protocol::Result& result = attempt.result;
  if (lacks_telemetry(attempt)) {
    Attempt blind = attempt;
    blind.result = {result.probe, result.gpu, protocol::Outcome::kInconclusive, "no_telemetry",
                    "telemetry ended before its readings could be judged"};
    return judge(blind, strikes);
  }
  Run run{attempt.key(),
          outcome_before_judging(attempt),
          result.reason,
          result.message,
          clock_.wall_time(),
          attempt.seed,
          result.seconds,
          attempt.mode == protocol::Mode::kShared,
          {},
          result.tables,
          attempt.under_load};
  for (const auto& reading : result.readings) run.readings.push_back({reading});
  if (!can_judge_speed(attempt)) strikes.clear();
  const auto known = records_.find(result.gpu);
  if (known == records_.end()) return run;
  GpuRecord& record = known->second;
  ++revision_;

  if (run.outcome == Outcome::kWrongData || run.outcome == Outcome::kHang) {
    Finding finding = daemon_check(attempt.hung ? "probe_hang" : "wrong_data").finding({.detail = result.message});
    finding.source = run.key;
    raise(record, std::move(finding));
  } else if (run.outcome != Outcome::kError) {
    resolve(record, "probe_hang", run.key);
  }
  if (config_->has_retired(*attempt.probe)) return run;

  if (can_judge_speed(attempt) && judge_speed(record, attempt, run, strikes) && !run.key.deep) learn(record, attempt);

  ProbeRecord& probe = record.probes[run.key];
  ++probe.runs;
  if (run.is_pass()) {
    probe.pass_age = Duration::zero();
    if (run.outcome == Outcome::kPassed) probe.last_success = run.time;
  } else if (run.outcome != Outcome::kSlow) {
    if (run.outcome == Outcome::kWrongData) run.reason = "wrong_data";
    if (run.outcome != Outcome::kInconclusive) probe.pass_age.reset();
    const bool is_news = !probe.last || probe.last->reason != run.reason;
    if (run.outcome == Outcome::kError && is_news) {
      spdlog::warn("GPU {}: {} gave no result: {}", result.gpu, run.key.probe, run.message);
    }
    // A plugin picks its reasons, and each one is a series.
    ++probe.errors[probe.errors.size() < 16 || probe.errors.contains(run.reason) ? run.reason : "other"];
  }
  if (!result.carry.empty()) probe.carry = result.carry;
  journal_.append(record.identity, run);
  probe.last = run;
  return run;
}

void Ledger::await_first_run(const GpuId& gpu, const ProbeKey& key) {
  const auto known = records_.find(gpu);
  if (known != records_.end() && !known->second.probes.contains(key)) known->second.awaits_node_round = true;
  ++revision_;
}

void Ledger::stop_awaiting(const GpuId& gpu) {
  if (records_.contains(gpu)) records_.at(gpu).awaits_node_round = false;
  ++revision_;
}

void Ledger::age_passes(Duration elapsed, const std::function<bool(const GpuId&, const config::Probe&)>& could_run) {
  for (auto& [gpu, record] : records_) {
    for (auto& [key, probe] : record.probes) {
      const auto configured = config_->probe(key.probe);
      if (!probe.pass_age || !configured || !could_run(gpu, *configured)) continue;
      const Duration life = life_of_pass(*config_, *configured);
      if (*probe.pass_age <= life && *probe.pass_age + elapsed > life) ++revision_;
      *probe.pass_age += elapsed;
    }
  }
}

}  // namespace gpucanary::health
