#pragma once

#include <span>

#include "daemon/health/record.hpp"

namespace gpucanary::health {

struct Verdict {
  Health health = Health::kUnknown;
  /// Why, where its own findings do not say.
  std::string reason;
};

/// For how long a pass counts, of the time in which the probe could have run.
Duration life_of_pass(const config::Config& config, const config::Probe& probe);

/// The daemon's view. `seen` is null if telemetry does not know the GPU.
Verdict standing_verdict(const GpuRecord& record, const telemetry::Gpu* seen, const config::Config& config,
                         bool passive);

/// A check's view: only its own runs can make the GPU healthy, but any finding that stands still counts.
Verdict verdict_of_runs(const GpuRecord& record, const telemetry::Gpu* seen, std::span<const Run> runs);

/// Probes run on a card's partitions, so only its telemetry speaks of the card itself.
Verdict verdict_of_divided_card(const GpuRecord& record, const telemetry::Gpu* seen, bool in_check);

/// A partition is no better than its card, and a card no better than its worst partition.
void share_verdicts_within_cards(std::map<GpuId, Verdict>& verdicts);

/// A GPU with a fault of its own would make its peers look bad.
bool fit_for_node_round(const GpuRecord& record);

/// 0 if all are healthy, 1 if any is degraded or failed, and else 3, as it is with no GPU.
int exit_code(std::span<const Health> states);

}  // namespace gpucanary::health
