#pragma once

#include <deque>
#include <span>

#include "daemon/config/check_rule.hpp"
#include "daemon/health/finding.hpp"
#include "daemon/telemetry/gpu.hpp"

namespace gpucanary::health {

/// What the checks on counters remember between sweeps. It starts empty, so earlier counts are history.
struct CounterMarks {
  std::map<std::string, double> uncorrectable;
  std::optional<double> replays;
  Instant replays_read_at;
  std::deque<std::pair<Instant, double>> recent_replays;
};

/// Who is on a GPU.
enum class User { kNobody, kWorker, kJob };

struct Observation {
  const telemetry::Readings& readings;
  CounterMarks& marks;
  Instant now;
  User user = User::kNobody;
  /// A probe is known to load the link.
  bool link_loaded = false;
};

struct Evidence {
  bool bad = false;
  std::optional<double> measured;
  std::optional<double> expected;
  std::string detail;
  std::string yardstick = "hardware";
};

/// A check that no manifest declares.
struct DaemonCheck {
  config::CheckRule rule;
  Health severity = Health::kDegraded;
  bool sticky = false;
  /// How many sweeps in a row raise it, and how many clear it.
  int confirmations = 3;
  /// Gives nothing if this sweep cannot tell. Null for checks that sweeps do not feed.
  std::optional<Evidence> (*examine)(const Observation&, std::optional<double> limit) = nullptr;

  Finding finding(const Evidence& evidence) const;
};

std::span<const DaemonCheck> daemon_checks();
const DaemonCheck& daemon_check(std::string_view name);

}  // namespace gpucanary::health
