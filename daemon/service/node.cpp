#include "daemon/service/node.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <sys/utsname.h>

#include "daemon/config/gpu_name.hpp"
#include "daemon/process/countdown.hpp"
#include "daemon/service/environment.hpp"

namespace gpucanary::service {

using telemetry::Presence;

Node::Node(Loop& loop, NodeOptions options, config::ConfigPtr config)
    : loop_(loop),
      options_(std::move(options)),
      config_(std::move(config)),
      start_time_(loop.wall_time()),
      store_(loop, options_.state_dir),
      holds_(store_.holds_at_start()),
      spares_(process_launcher(loop)),
      monitor_(telemetry::make_monitor(
          loop, helper_launcher(),
          {options_.environment.lib_dir(), options_.scenario, config_->telemetry_interval, options_.brief})),
      ledger_(loop, monitor_->inventory(), store_, config_, store_.gpus_at_start()),
      lock_(schedule::HostLock::kUsualFile, options_.scenario ? "simulated " + options_.scenario->string() : ""),
      scheduler_(loop, spares_.launcher(), *monitor_, ledger_, holds_, lock_, config_,
                 {.lib_dir = options_.environment.lib_dir(),
                  .scenario = options_.scenario.value_or(""),
                  .scheduled = !options_.passive,
                  .seed = std::random_device()(),
                  .on_change = [this] { ++revision_; }}) {
  await_expiry();
  if (!holds_.paused) start_monitor();
}

/// A single verdict waits for each step, so there a platform's first worker is loaded beside its telemetry library.
Launcher Node::helper_launcher() {
  return [this](const std::filesystem::path& helper, Child::Handlers handlers) {
    auto child = process_launcher(loop_)(helper, std::move(handlers));
    if (options_.brief) spares_.start(helper.parent_path() / "worker");
    return child;
  };
}

void Node::start_monitor() {
  telemetry::Monitor::Listener listener = scheduler_.listener();
  listener.on_inventory = [this, tell_scheduler = listener.on_inventory] {
    tell_scheduler();
    on_inventory();
  };
  monitor_->start(std::move(listener));
}

void Node::on_inventory() {
  if (!is_ready()) return;
  const telemetry::Inventory& inventory = monitor_->inventory();
  if (inventory.gpus.empty() && !holds_.paused &&
      inventory.problems != std::exchange(logged_problems_, inventory.problems)) {
    for (const std::string& problem : inventory.problems) spdlog::warn("{}", problem);
  }
  for (const auto& [gpu, seen] : inventory.gpus) {
    if (seen.presence != Presence::kAnswering) continue;
    const std::string card =
        fmt::format("{}, {}, driver {}", seen.identity.model, seen.identity.uuid, seen.identity.driver);
    if (std::exchange(logged_cards_[gpu], card) != card) spdlog::info("GPU {}: {}", gpu, card);
  }
  log_unmatched_overrides();
  for (const auto& [alarm, ready] : std::exchange(awaiting_discovery_, {})) ready();
}

void Node::release_gpus(std::function<void()> done) {
  const auto both = countdown(2, std::move(done));
  const auto release = releases_.emplace(releases_.end());
  *release = scheduler_.crew().when_vacated(resolve({}), [this, release, both] {
    releases_.erase(release);
    both();
  });
  monitor_->stop(both);
}

void Node::stop(std::function<void()> done) {
  scheduler_.stop();
  const auto both = countdown(2, std::move(done));
  spares_.dismiss(both);
  release_gpus(both);
}

void Node::configure(config::ConfigPtr config) {
  config_ = std::move(config);
  monitor_->set_interval(config_->telemetry_interval);
  ledger_.configure(config_);
  scheduler_.configure(config_);
  logged_unmatched_ = false;
  if (monitor_->inventory().discovered) log_unmatched_overrides();
}

/// It may be a typo, or a config that a whole fleet shares, so it is no problem to alert on.
void Node::log_unmatched_overrides() {
  if (records().empty() || std::exchange(logged_unmatched_, true)) return;
  for (const config::Override& entry : config_->overrides) {
    const auto is_named = [&](const auto& record) { return entry.matches(record.second.identity); };
    if (entry.applies_to != config::Override::For::kGpu || std::ranges::any_of(records(), is_named)) continue;
    spdlog::warn("The config's `gpus` entry for {} matches no GPU here; `gpucanary gpus` lists them",
                 fmt::join(entry.names, ", "));
  }
}

void Node::set_reload_problem(std::string problem) {
  reload_problem_ = std::move(problem);
  ++revision_;
}

void Node::set_control_problem(std::string problem) {
  control_problem_ = std::move(problem);
  ++revision_;
}

void Node::change_holds(const std::function<void(schedule::Holds&)>& change) {
  change(holds_);
  scheduler_.review();
  store_.save(holds_);
  await_expiry();
}

void Node::await_expiry() {
  expiry_alarm_.reset();
  if (holds_.all.empty()) return;
  const Instant first = std::ranges::min(holds_.all, {}, &schedule::Hold::expires).expires;
  expiry_alarm_ = loop_.after(first - loop_.now(), [this] {
    change_holds([this](schedule::Holds& holds) {
      holds.remove([this](const schedule::Hold& hold) {
        if (hold.expires <= loop_.now()) spdlog::warn("GPU {}: the hold of job {} has expired", hold.gpu, hold.job);
        return hold.expires <= loop_.now();
      });
    });
  });
}

void Node::pause(std::function<void()> done) {
  spdlog::info("Pausing");
  change_holds([](schedule::Holds& holds) { holds.paused = true; });
  release_gpus(std::move(done));
}

void Node::resume() {
  if (!holds_.paused) return;
  spdlog::info("Resuming");
  start_monitor();
  change_holds([](schedule::Holds& holds) { holds.paused = false; });
  // It may have a new driver, or have been reset.
  ledger_.void_passes();
  for (const GpuId& gpu : resolve({})) scheduler_.queue_round(gpu);
}

void Node::clear(const GpuId& gpu, bool with_baselines) {
  spdlog::info("GPU {}: cleared by an operator", gpu);
  const auto seen = monitor_->inventory().gpus.find(gpu);
  if (seen != monitor_->inventory().gpus.end() && seen->second.presence == Presence::kLost) monitor_->forget(gpu);
  ledger_.clear(gpu, with_baselines);
  scheduler_.queue_round(gpu);
}

void Node::when_discovered(Duration patience, std::function<void()> ready) {
  if (is_ready()) return ready();
  const auto waiter = awaiting_discovery_.emplace(awaiting_discovery_.end(), nullptr, std::move(ready));
  waiter->first = loop_.after(patience, [this, waiter] {
    const auto overdue = std::move(waiter->second);
    awaiting_discovery_.erase(waiter);
    overdue();
  });
}

void Node::when_swept(const std::vector<GpuId>& gpus, std::function<void()> ready) {
  const auto all = countdown(gpus.size() + 1, std::move(ready));
  for (const GpuId& gpu : gpus) {
    const auto seen = monitor_->inventory().gpus.find(gpu);
    if (seen != monitor_->inventory().gpus.end() && seen->second.presence == Presence::kStarting) {
      monitor_->sweep(gpu, all);
    } else {
      all();
    }
  }
  all();
}

std::vector<GpuId> Node::resolve(const std::vector<std::string>& names) const {
  std::vector<GpuId> all;
  for (const auto& [gpu, record] : records()) all.push_back(gpu);
  if (names.empty()) return all;
  std::set<GpuId> named;
  for (const std::string& name : names) {
    bool found = false;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (name != std::to_string(index) && !config::names_gpu(name, records().at(all[index]).identity)) continue;
      named.insert(all[index]);
      found = true;
    }
    if (!found) {
      throw InputError(fmt::format(
          "no GPU is called '{}'; give a PCI address, a UUID or an index that `gpucanary gpus` lists", name));
    }
  }
  return {named.begin(), named.end()};
}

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
