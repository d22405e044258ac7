// What the node shows of itself.

#include <fmt/ranges.h>
#include <sys/utsname.h>

#include "daemon/service/environment.hpp"
#include "daemon/service/node.hpp"

namespace gpucanary::service {

using telemetry::Presence;

metrics::GpuView Node::view_of(const GpuId& gpu, const schedule::RoundRuns* check) const {
  const telemetry::Inventory& inventory = monitor_->inventory();
  const schedule::Gate& gate = scheduler_.gate();
  const auto record = records().find(gpu);
  metrics::GpuView view{static_cast<int>(std::distance(records().begin(), record)), &record->second};
  if (inventory.gpus.contains(gpu)) view.seen = &inventory.gpus.at(gpu);
  if (view.seen != nullptr ? view.seen->presence != Presence::kStarting : is_ready()) {
    view.up = view.seen != nullptr && view.seen->presence == Presence::kAnswering;
  }
  if (view.up == true && gate.use(gpu) != schedule::Use::kUnknown) view.busy = gate.use(gpu) == schedule::Use::kBusy;
  for (const schedule::Hold& hold : holds_.all) {
    if (hold.gpu == gpu) view.holds.push_back(&hold);
  }
  view.activity = holds_.paused          ? "paused"
                  : holds_.covers(gpu)   ? "held"
                  : view.busy == true    ? "busy"
                  : gate.has_worker(gpu) ? "probing"
                  : view.busy            ? "idle"
                                         : "unknown";
  if (check != nullptr) {
    const auto runs = check->contains(gpu) ? std::span(check->at(gpu)) : std::span<const health::Run>();
    for (const health::Run& run : runs) view.runs.push_back(&run);
    view.verdict = health::verdict_of_runs(*view.record, view.seen, runs);
  } else {
    for (const auto& [key, probe] : view.record->probes) {
      if (probe.last && !key.deep) view.runs.push_back(&*probe.last);
    }
    view.verdict = health::standing_verdict(*view.record, view.seen, *config_, options_.passive);
  }
  // A card's partitions follow it in the records.
  if (const auto next = std::next(record); next != records().end() && physical_gpu(next->first) == gpu) {
    view.verdict = health::verdict_of_divided_card(*view.record, view.seen, check != nullptr);
  }
  if (holds_.paused && view.record->findings.empty()) view.verdict = {.reason = "paused until `gpucanary resume`"};
  return view;
}

std::vector<std::string> Node::problems() const {
  std::vector<std::string> problems = store_.problems();
  if (!holds_.paused) std::ranges::copy(monitor_->inventory().problems, std::back_inserter(problems));
  for (const auto& [pid, gpus] : scheduler_.crew().stuck()) {
    problems.push_back(
        fmt::format("Worker {} on {} cannot be killed; reset the GPU or reboot", pid, fmt::join(gpus, ", ")));
  }
  if (!reload_problem_.empty()) problems.push_back("The last reload was refused: " + reload_problem_);
  if (!control_problem_.empty()) problems.push_back(control_problem_);
  return problems;
}

metrics::Snapshot Node::snapshot(const std::vector<GpuId>& gpus, const schedule::RoundRuns* check) const {
  utsname system{};
  uname(&system);
  metrics::Snapshot snapshot{.config = config_,
                             .version = std::string(version()),
                             .host = system.nodename,
                             .time = loop_.wall_time(),
                             .now = loop_.now(),
                             .start_time = start_time_,
                             .simulated = options_.scenario.has_value(),
                             .paused = holds_.paused,
                             .passive = options_.passive && check == nullptr,
                             .store_ok = store_.ok(),
                             .reload_ok = reload_problem_.empty(),
                             .helper_restarts = monitor_->inventory().helper_restarts,
                             .problems = problems()};
  std::map<GpuId, health::Verdict> verdicts;
  std::set<GpuId> cards;
  std::ranges::transform(gpus, std::inserter(cards, cards.end()), physical_gpu);
  for (const auto& [gpu, record] : records()) {
    if (!cards.contains(physical_gpu(gpu))) continue;
    metrics::GpuView view = view_of(gpu, check);
    verdicts[gpu] = view.verdict;
    if (std::ranges::count(gpus, gpu) > 0) snapshot.gpus.push_back(std::move(view));
  }
  health::share_verdicts_within_cards(verdicts);
  for (metrics::GpuView& view : snapshot.gpus) view.verdict = verdicts.at(view.record->identity.gpu);
  return snapshot;
}

}  // namespace gpucanary::service
