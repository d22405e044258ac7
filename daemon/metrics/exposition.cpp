#include "daemon/metrics/exposition.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "common/text.hpp"
#include "daemon/metrics/catalogue.hpp"

namespace gpucanary::metrics {
namespace {

using health::Health;

class Families {
 public:
  /// The same series twice would spoil the whole scrape, so the first one stands.
  void set(const std::string& name, Labels labels, double value) { series_[name].emplace(std::move(labels), value); }
  void add(const std::string& name, const Labels& labels, std::uint64_t count) {
    series_[name][labels] += static_cast<double>(count);
  }

  std::string serialise(const config::Manifests& plugins) const {
    std::vector<prometheus::MetricFamily> families;
    for (const auto& [name, description] : catalogue(plugins)) {
      const auto series = series_.find(name);
      if (series == series_.end()) continue;
      const auto type = name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
      // The serialiser passes a newline in the help, and bad UTF-8 anywhere, straight through.
      std::string help = printable(description.help);
      std::erase(help, '\\');
      families.push_back({"gpucanary_" + name, help, type});
      for (const auto& [labels, value] : series->second) {
        prometheus::ClientMetric& metric = families.back().metric.emplace_back();
        for (const auto& [label, text] : labels) metric.label.push_back({label, printable(text)});
        metric.counter.value = metric.gauge.value = value;
      }
    }
    const prometheus::TextSerializer text;
    return static_cast<const prometheus::Serializer&>(text).Serialize(families);
  }

 private:
  std::map<std::string, std::map<Labels, double>> series_;
};

Labels joined(Labels labels, const Labels& more) {
  labels.insert(more.begin(), more.end());
  return labels;
}

double flag(bool value) { return value ? 1 : 0; }

void add_identity(Families& families, const GpuView& view, const Labels& gpu) {
  const telemetry::Identity& identity = view.record->identity;
  families.set("gpu_info",
               joined(gpu, {{"index", std::to_string(view.index)},
                            {"uuid", identity.uuid},
                            {"vendor", identity.vendor},
                            {"model", identity.model},
                            {"serial", identity.serial},
                            {"driver", identity.driver}}),
               1);
  families.set("gpu_hardware_info",
               joined(gpu, {{"pci_device_id", identity.pci_device_id},
                            {"vbios", identity.vbios},
                            {"architecture", identity.architecture},
                            {"numa_node", identity.numa_node ? std::to_string(*identity.numa_node) : ""},
                            {"partition_mode", identity.partition_mode}}),
               1);
  for (const schedule::Hold* hold : view.holds) {
    families.set("gpu_job_info",
                 joined(gpu, {{"job_id", hold->job},
                              {"user", hold->user},
                              {"workload_namespace", hold->kubernetes_namespace},
                              {"workload_pod", hold->pod},
                              {"workload_container", hold->container}}),
                 1);
  }
}

void add_state(Families& families, const GpuView& view, const Labels& gpu) {
  if (view.up) families.set("gpu_up", gpu, flag(*view.up));
  if (view.busy) families.set("gpu_busy", gpu, flag(*view.busy));
  families.set("gpu_held", gpu, flag(!view.holds.empty()));
  for (const Health state : {Health::kHealthy, Health::kDegraded, Health::kFailed, Health::kUnknown}) {
    families.set("gpu_health", joined(gpu, {{"state", std::string(name_of(state))}}),
                 flag(view.verdict.health == state));
  }
  for (const health::Finding& finding : view.record->findings) {
    families.set("finding",
                 joined(gpu, {{"check", finding.check}, {"severity", std::string(name_of(finding.severity))}}), 1);
  }
}

void add_telemetry(Families& families, const GpuView& view, const Labels& gpu, Instant now) {
  for (const auto& [event, count] : view.record->events) {
    families.add("driver_events_total", joined(gpu, {{"kind", event.first}, {"code", event.second}}), count);
  }
  if (view.seen == nullptr) return;
  if (view.seen->read_at) families.set("telemetry_age_seconds", gpu, to_seconds(now - *view.seen->read_at));
  for (const auto& reading : view.seen->readings)
    families.set(reading.signal, joined(gpu, reading.labels), reading.value);
}

void add_probes(Families& families, const GpuView& view, const Labels& gpu, const Snapshot& snapshot) {
  if (!snapshot.passive) {
    for (const auto& probe : snapshot.config->default_round(protocol::Scope::kGpu)) {
      families.add("probe_runs_total", joined(gpu, {{"probe", probe->name}}), 0);
    }
  }
  for (const auto& [key, record] : view.record->probes) {
    const Labels probe = joined(gpu, {{"probe", key.probe}});
    families.add("probe_runs_total", probe, record.runs);
    for (const auto& [reason, count] : record.errors)
      families.add("probe_errors_total", joined(probe, {{"reason", reason}}), count);
    for (const auto& [reason, count] : record.skips)
      families.add("probe_skips_total", joined(probe, {{"reason", reason}}), count);
    if (record.last_success) families.set("probe_last_success_timestamp_seconds", probe, *record.last_success);
  }
  // What a GPU measured before it stopped answering is no reading of it now.
  if (view.up != true) return;
  for (const health::Run* run : view.runs) {
    if (run->readings.empty()) continue;
    const Labels probe = joined(gpu, {{"probe", run->key.probe}});
    families.set("probe_duration_seconds", probe, run->seconds);
    families.set("probe_contended", probe, flag(run->contended));
    for (const auto& [reading, judgement, awaits] : run->readings)
      families.set(reading.metric, joined(probe, reading.labels), reading.value);
  }
}

}  // namespace

std::string render_metrics(const Snapshot& snapshot) {
  Families families;
  families.set("build_info", {{"version", snapshot.version}}, 1);
  families.set("start_time_seconds", {}, snapshot.start_time);
  families.set("config_last_reload_successful", {}, flag(snapshot.reload_ok));
  families.add("gpus", {}, snapshot.gpus.size());
  families.set("paused", {}, flag(snapshot.paused));
  families.set("passive", {}, flag(snapshot.passive));
  families.add("monitor_problems", {}, snapshot.problems.size());
  families.set("store_ok", {}, flag(snapshot.store_ok));
  families.add("telemetry_helper_restarts_total", {}, snapshot.helper_restarts);
  for (const GpuView& view : snapshot.gpus) {
    const Labels gpu = {{"gpu", view.record->identity.gpu}};
    add_identity(families, view, gpu);
    add_state(families, view, gpu);
    add_telemetry(families, view, gpu, snapshot.now);
    add_probes(families, view, gpu, snapshot);
  }
  return families.serialise(snapshot.config->plugins);
}

}  // namespace gpucanary::metrics
