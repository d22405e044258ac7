#include "daemon/schedule/round.hpp"

#include "daemon/process/countdown.hpp"
#include "daemon/schedule/admission.hpp"

namespace gpucanary::schedule {
namespace {

using namespace std::chrono_literals;
using protocol::Mode;
using protocol::Scope;

constexpr Bytes kRoundBudget = Bytes{2} << 30;
constexpr Bytes kSharedBudget = Bytes{256} << 20;

bool has_hung(const health::Ledger& ledger, const GpuId& gpu) {
  const auto record = ledger.records().find(gpu);
  return record != ledger.records().end() &&
         std::ranges::count(record->second.findings, "probe_hang", &health::Finding::check) > 0;
}

}  // namespace

Round::Round(const Workshop& shop, RoundPlan plan, Handlers handlers)
    : shop_(shop), plan_(std::move(plan)), handlers_(std::move(handlers)), started_(shop.clock.now()) {
  alarm_ = shop_.clock.after({}, [this] { begin_pass(); });
}

void Round::begin_pass() {
  for (const auto& [gpu, probes] : plan_.alone) tasks_.push_back({{gpu}, probes, Scope::kGpu, mode()});
  std::ranges::stable_partition(tasks_, [&](const Task& task) { return !has_hung(shop_.ledger, task.gpus[0]); });
  node_planned_ = plan_.together.empty();
  trials_.clear();
  advance();
}

void Round::cancel() {
  cancelled_ = true;
  for (const auto& weak : workers_) {
    if (const auto worker = weak.lock()) worker->cancel("cancelled");
  }
  // It may be waiting for a turn that another process keeps.
  if (turn_ && !tasks_.empty() && reports_due_ == 0) {
    turn_.reset();
    advance();
  }
}

void Round::advance() {
  if (turn_ || finished_) return;
  lingers_ = false;
  while (true) {
    if (tasks_.empty()) judge_measured();
    if (tasks_.empty() && !std::exchange(node_planned_, true)) plan_node_tasks(plan_.together);
    if (tasks_.empty()) break;
    const Task& task = tasks_.front();
    const std::string refusal = cancelled_ ? "cancelled" : shop_.gate.firm_refusal(task);
    if (refusal.empty()) {
      turn_ = shop_.turns.request([this] { take_turn(); });
      return;
    }
    skip(task, refusal);
    tasks_.pop_front();
  }
  if (reports_due_ == 0 && (repeats() || confirms_telemetry())) return;
  lingers_ = reports_due_ > 0;
  finished_ = !lingers_;
  handlers_.on_idle();
}

bool Round::repeats() {
  const auto all_passed = [](const auto& entry) {
    return std::ranges::all_of(entry.second,
                               [](const auto& run) { return run.is_pass() || run.reason == "no_idle_peer"; });
  };
  // A pass that measured nothing takes no time, and repeating it would spin.
  const auto measured = [](const auto& entry) {
    return std::ranges::count(entry.second, health::Outcome::kPassed, &health::Run::outcome) > 0;
  };
  if (shop_.clock.now() - started_ >= plan_.duration || std::ranges::none_of(runs_, measured) ||
      !std::ranges::all_of(runs_, all_passed)) {
    return false;
  }
  ++plan_.seed;
  alarm_ = shop_.clock.after({}, [this] { begin_pass(); });
  return true;
}

std::vector<GpuId> Round::on_cards_of_round(const std::function<bool(const health::GpuRecord&)>& which) const {
  std::vector<GpuId> gpus;
  for (const auto& [gpu, record] : shop_.ledger.records()) {
    const auto ran = [&id = gpu](const auto& entry) { return same_card(entry.first, id); };
    if (std::ranges::any_of(runs_, ran) && which(record)) gpus.push_back(gpu);
  }
  return gpus;
}

/// Whoever waits for a verdict cannot wait for the next regular sweeps.
bool Round::confirms_telemetry() {
  constexpr int kMostExtraSweeps = 5;
  if (!plan_.on_demand || cancelled_ || ++extra_sweeps_ > kMostExtraSweeps) return false;
  const auto unswept = on_cards_of_round([&gpus = shop_.monitor.inventory().gpus](const health::GpuRecord& record) {
    const auto seen = gpus.find(record.identity.gpu);
    return seen != gpus.end() && seen->second.presence == telemetry::Presence::kStarting;
  });
  const auto gpus = unswept.empty() ? on_cards_of_round(&health::GpuRecord::under_suspicion) : unswept;
  const auto swept = countdown(gpus.size(), lifetime_.guard([this, pause = unswept.empty() ? 500ms : 0ms] {
    alarm_ = shop_.clock.after(pause, [this] { advance(); });
  }));
  for (const GpuId& gpu : gpus) shop_.monitor.sweep(gpu, swept);
  return !gpus.empty();
}

void Round::plan_node_tasks(const std::vector<config::ProbePtr>& probes) {
  for (auto& gpus : by_vendor(shop_.ledger.records(), plan_.peers)) {
    tasks_.push_back({std::move(gpus), probes, Scope::kNode, mode()});
  }
}

void Round::take_turn() {
  const Task& task = tasks_.front();
  // To share a GPU, we must know how much memory its job has left just now.
  const bool may_share = shop_.config->share_when_busy && task.scope == Scope::kGpu;
  const auto looked = countdown(may_share ? 2 : 1, [this, turn = std::weak_ptr(turn_)] {
    if (!turn.expired()) start_first_task();
  });
  if (may_share) shop_.monitor.sweep(task.gpus[0], looked);
  shop_.crew.look_at(shop_.gate.to_watch(task.gpus, task.uses_link()), looked);
}

void Round::start_first_task() {
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  const Admission admission =
      cancelled_ ? Admission{.refused = {{task, "cancelled"}}} : admit(shop_, std::move(task), plan_.on_demand);
  for (const auto& [part, reason] : admission.refused) skip(part, reason);
  if (admission.next) tasks_.push_front(*admission.next);
  if (admission.now) return launch(*admission.now);
  turn_.reset();
  advance();
}

protocol::Request Round::request_for(const Task& task) {
  const Bytes budget = task.mode == Mode::kDeep ? 0 : task.mode == Mode::kShared ? kSharedBudget : kRoundBudget;
  protocol::Request request{task.scope, task.mode, plan_.seed, budget, shop_.scenario};
  for (const GpuId& gpu : task.gpus) {
    const telemetry::Identity& identity = shop_.ledger.records().at(gpu).identity;
    request.gpus.push_back({gpu, identity.selector, identity.numa_node, shop_.ledger.facts(gpu)});
    const auto& facts = request.gpus.back().facts;
    if (task.mode == Mode::kDeep && facts.contains("deep_memory"))
      request.memory_budget = static_cast<Bytes>(facts.at("deep_memory"));
  }
  const health::GpuRecord& first = shop_.ledger.records().at(task.gpus[0]);
  for (const config::ProbePtr& probe : task.probes) {
    const health::ProbeKey key = task.key(*probe);
    auto& carry = trials_[{task.gpus[0], key}].carry;
    if (!carry) carry = first.probes.contains(key) ? first.probes.at(key).carry : "";
    request.jobs.push_back(
        {probe->name, probe->plugin->library(first.identity.vendor), probe->options(task.mode), *carry});
  }
  return request;
}

void Round::launch(const Task& task) {
  Duration timeout{};
  for (const auto& probe : task.probes) timeout = std::max(timeout, probe->timeout.value_or(shop_.config->timeout));
  const GpuId& gpu = task.gpus[0];
  const auto give_up_turn = [this, turn = std::weak_ptr(turn_)] {
    if (!turn.expired()) turn_.reset();
    advance();
  };
  ++reports_due_;
  std::erase_if(workers_, [](const auto& worker) { return worker.expired(); });
  workers_.push_back(
      shop_.crew.launch({.task = task,
                         .request = request_for(task),
                         .program = shop_.lib_dir / shop_.ledger.records().at(gpu).identity.vendor / "worker",
                         .timeout = timeout,
                         .patience = has_hung(shop_.ledger, gpu) ? Duration(250ms) : Duration(2s),
                         .on_overdue = lifetime_.guard(give_up_turn),
                         .on_progress = lifetime_.guard([this, where = task.scope == Scope::kGpu ? gpu : "all GPUs"](
                                                            const auto& probe, double part) {
                           handlers_.on_progress({where, probe, part});
                         }),
                         .on_report = lifetime_.guard([this, task, give_up_turn](WorkerReport report) {
                           --reports_due_;
                           on_report(task, std::move(report));
                           give_up_turn();
                         })}));
}

void Round::on_report(const Task& task, WorkerReport report) {
  for (health::Attempt& attempt : report.attempts) {
    if (attempt.result.outcome == protocol::Outcome::kMeasured) {
      measured_.push_back(std::move(attempt));
    } else {
      settle(attempt.result.gpu, shop_.ledger.judge(attempt, trials_[{attempt.result.gpu, attempt.key()}].strikes));
    }
  }
  Task rest = task;
  rest.probes = std::move(report.unrun);
  if (!report.spoiled.empty() || report.timed_out) {
    skip(rest, report.spoiled.empty() ? "after_hang" : report.spoiled);
  } else if (!rest.probes.empty()) {
    tasks_.push_back(std::move(rest));
  }
  if (!report.timed_out || task.scope != Scope::kNode) return;
  // Alone, the GPU that hung the others will hang by itself.
  const auto probes = shop_.config->default_round(Scope::kGpu);
  for (const GpuId& gpu : task.gpus) {
    if (!probes.empty()) tasks_.push_back({{gpu}, probes});
  }
}

void Round::judge_measured() {
  const auto attempts = std::exchange(measured_, {});
  for (const health::Attempt& attempt : attempts) shop_.ledger.offer(attempt);
  std::map<GpuId, Task> reruns;
  std::vector<config::ProbePtr> node_reruns;
  for (const health::Attempt& attempt : attempts) {
    const GpuId& gpu = attempt.result.gpu;
    Trial& trial = trials_[{gpu, attempt.key()}];
    const health::Run run = shop_.ledger.judge(attempt, trial.strikes);
    if (++trial.attempts >= health::Ledger::kStrikesForFinding || trial.strikes.empty()) {
      settle(gpu, run);
    } else if (attempt.scope == Scope::kGpu) {
      reruns.try_emplace(gpu, Task{{gpu}, {}, Scope::kGpu, attempt.mode}).first->second.probes.push_back(attempt.probe);
    } else if (std::ranges::count(node_reruns, attempt.probe) == 0) {
      node_reruns.push_back(attempt.probe);
    }
  }
  for (auto& [gpu, task] : reruns) tasks_.push_back(std::move(task));
  if (!node_reruns.empty()) plan_node_tasks(node_reruns);
}

void Round::skip(const Task& task, const std::string& reason) {
  for (const GpuId& gpu : task.gpus) {
    for (const auto& probe : task.probes) {
      const health::ProbeKey key = task.key(*probe);
      // A lack of peers excuses a probe from the verdict, but must not excuse a slow reading that awaits its rerun.
      const bool cuts_rerun = reason == "no_idle_peer" && !trials_[{gpu, key}].strikes.empty();
      settle(gpu, shop_.ledger.skip(gpu, key, cuts_rerun ? "cancelled" : reason));
    }
  }
}

void Round::settle(const GpuId& gpu, const health::Run& run) {
  auto& runs = runs_[gpu];
  const auto earlier = std::ranges::find(runs, run.key, &health::Run::key);
  (earlier == runs.end() ? runs.emplace_back() : *earlier) = run;
  handlers_.on_settled(gpu, run);
}

}  // namespace gpucanary::schedule
