#pragma once

#include <optional>
#include <vector>

#include "common/worker_protocol.hpp"
#include "daemon/config/check_rule.hpp"

namespace gpucanary::health {

/// What a reading can be held against.
struct References {
  std::optional<double> hardware;
  std::vector<double> siblings;
  std::optional<double> baseline;
  /// See Baselines::wander().
  double wander = 0;
};

/// A reading against the first yardstick that it fails, or else against the strictest.
struct Judgement {
  std::string check;
  std::string yardstick;
  double expected = 0;
  double threshold = 0;
  bool ok = true;
  /// Far enough on the good side of every threshold to end a finding.
  bool clears = true;
  /// The tighter threshold that counts when every series of the check is past its own.
  std::optional<double> threshold_for_all;
};

/// Nothing if no yardstick applies.
std::optional<Judgement> judge_reading(const protocol::Reading& reading, const config::CheckRule& rule,
                                       const config::Thresholds& thresholds, References references);

/// The readings of one check, each with its references. Their judgements come in the same order.
std::vector<std::optional<Judgement>> judge_together(
    const std::vector<std::pair<protocol::Reading, References>>& series, const config::CheckRule& rule,
    const config::Thresholds& thresholds);

}  // namespace gpucanary::health
