#include "daemon/health/json.hpp"

#include "common/quantity.hpp"
#include "common/worker_protocol_json.hpp"

namespace gpucanary::health {
namespace {

using telemetry::Identity;

constexpr auto kIdentityFields = std::to_array<std::pair<const char*, std::string Identity::*>>({
    {"gpu", &Identity::gpu},
    {"vendor", &Identity::vendor},
    {"model", &Identity::model},
    {"pci_device_id", &Identity::pci_device_id},
    {"uuid", &Identity::uuid},
    {"serial", &Identity::serial},
    {"vbios", &Identity::vbios},
    {"driver", &Identity::driver},
    {"architecture", &Identity::architecture},
    {"partition_mode", &Identity::partition_mode},
    {"device_file", &Identity::device_file},
});

Json judged_reading_json(const JudgedReading& judged) {
  const auto& [reading, judgement, awaits] = judged;
  Json out = {{"metric", reading.metric}, {"labels", reading.labels}, {"value", reading.value}};
  out["unit"] = unit_of_metric(reading.metric);
  out["check"] = judgement ? Json(judgement->check) : Json();
  out["yardstick"] = judgement ? Json(judgement->yardstick) : Json();
  out["expected"] = judgement ? Json(judgement->expected) : Json();
  out["threshold"] = judgement ? Json(judgement->threshold) : Json();
  if (judgement && judgement->threshold_for_all) out["threshold_for_all"] = *judgement->threshold_for_all;
  if (!judgement && !awaits.empty()) out["awaits"] = awaits;
  out["ok"] = judgement ? Json(judgement->ok) : Json();
  return out;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Baselines::Learned, probe, conditions, samples)

Json identity_json(const Identity& identity) {
  Json out;
  for (const auto& [name, field] : kIdentityFields) out[name] = identity.*field;
  out["numa_node"] = identity.numa_node;
  return out;
}

Json readings_json(const telemetry::Readings& readings) {
  Json out = Json::array();
  for (const auto& reading : readings) {
    Json& item = out.emplace_back();
    item["signal"] = reading.signal;
    item["labels"] = reading.labels;
    item["value"] = reading.value;
  }
  return out;
}

Json run_json(const Run& run, bool raw) {
  Json out = {{"probe", run.key.probe},   {"scope", run.key.scope}, {"deep", run.key.deep},
              {"reason", run.reason},     {"message", run.message}, {"time", run.time},
              {"seed", run.seed},         {"seconds", run.seconds}, {"contended", run.contended},
              {"readings", Json::array()}};
  out["outcome"] = name_of(run.outcome);
  for (const JudgedReading& reading : run.readings) out["readings"].push_back(judged_reading_json(reading));
  if (raw) {
    out["tables"] = run.tables;
    out["under_load"] = readings_json(run.under_load);
  }
  return out;
}

void to_json(Json& out, const Finding& finding) {
  out = {{"check", finding.check},
         {"probe", finding.source.probe},
         {"scope", finding.source.scope},
         {"deep", finding.source.deep},
         {"severity", name_of(finding.severity)},
         {"sticky", finding.sticky},
         {"summary", finding.summary},
         {"next_step", finding.next_step},
         {"labels", finding.labels},
         {"measured", finding.measured},
         {"expected", finding.expected},
         {"unit", finding.unit},
         {"yardstick", finding.yardstick},
         {"since", finding.since}};
}

void from_json(const Json& in, Finding& finding) {
  in.at("check").get_to(finding.check);
  in.at("probe").get_to(finding.source.probe);
  in.at("scope").get_to(finding.source.scope);
  in.at("deep").get_to(finding.source.deep);
  finding.severity = in.at("severity") == "degraded" ? Health::kDegraded : Health::kFailed;
  in.at("sticky").get_to(finding.sticky);
  in.at("summary").get_to(finding.summary);
  in.at("next_step").get_to(finding.next_step);
  in.at("labels").get_to(finding.labels);
  in.at("measured").get_to(finding.measured);
  in.at("expected").get_to(finding.expected);
  in.at("unit").get_to(finding.unit);
  in.at("yardstick").get_to(finding.yardstick);
  in.at("since").get_to(finding.since);
}

void to_json(Json& out, const StoredGpu& gpu) {
  out = identity_json(gpu.identity);
  out["findings"] = gpu.findings;
  out["baselines"] = gpu.baselines.learned;
}

void from_json(const Json& in, StoredGpu& gpu) {
  for (const auto& [name, field] : kIdentityFields) in.at(name).get_to(gpu.identity.*field);
  in.at("numa_node").get_to(gpu.identity.numa_node);
  in.at("findings").get_to(gpu.findings);
  in.at("baselines").get_to(gpu.baselines.learned);
}

}  // namespace gpucanary::health
