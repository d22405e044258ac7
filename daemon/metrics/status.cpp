#include "daemon/metrics/status.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "daemon/health/json.hpp"

namespace gpucanary::metrics {
namespace {

/// Pasted without its GPU, a deep check would take the memory of all of them.
health::Finding with_gpu_in_commands(health::Finding finding, const GpuId& gpu) {
  for (const char* command : {"check", "check --deep", "clear", "report"}) {
    boost::replace_all(finding.next_step, fmt::format("`gpucanary {}`", command),
                       fmt::format("`gpucanary {} --gpu {}`", command, gpu));
  }
  return finding;
}

Json gpu_status(const GpuView& view, const Snapshot& snapshot, Detail detail) {
  Json gpu = health::identity_json(view.record->identity);
  gpu["index"] = view.index;
  gpu["up"] = view.up == true;
  gpu["health"] = name_of(view.verdict.health);
  gpu["reason"] = view.verdict.reason;
  gpu["activity"] = view.activity;
  gpu["findings"] = Json::array();
  for (const health::Finding& finding : view.record->findings)
    gpu["findings"].push_back(with_gpu_in_commands(finding, view.record->identity.gpu));
  gpu["holds"] = Json::array();
  for (const schedule::Hold* hold : view.holds) {
    gpu["holds"].push_back({{"job", hold->job},
                            {"user", hold->user},
                            {"namespace", hold->kubernetes_namespace},
                            {"pod", hold->pod},
                            {"container", hold->container},
                            {"since", hold->since},
                            {"expires", snapshot.time + to_seconds(hold->expires - snapshot.now)}});
  }
  if (detail == Detail::kVerdicts) return gpu;
  gpu["probes"] = Json::array();
  for (const health::Run* run : view.runs) gpu["probes"].push_back(health::run_json(*run, detail == Detail::kRaw));
  gpu["telemetry"] = view.seen != nullptr ? health::readings_json(view.seen->readings) : Json::array();
  if (detail == Detail::kRaw) {
    gpu["absent"] = view.seen != nullptr ? Json(view.seen->absent) : Json::object();
    gpu["problem"] = view.seen != nullptr ? view.seen->problem : view.verdict.reason;
    gpu["unprobeable"] = view.record->identity.unprobeable;
  }
  return gpu;
}

}  // namespace

Json render_status(const Snapshot& snapshot, Detail detail) {
  Json status = {{"version", snapshot.version},     {"host", snapshot.host},     {"time", snapshot.time},
                 {"simulated", snapshot.simulated}, {"paused", snapshot.paused}, {"passive", snapshot.passive},
                 {"problems", snapshot.problems},   {"gpus", Json::array()}};
  for (const GpuView& view : snapshot.gpus) status["gpus"].push_back(gpu_status(view, snapshot, detail));
  return status;
}

}  // namespace gpucanary::metrics
