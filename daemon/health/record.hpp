// What is known of each GPU.
#pragma once

#include <array>
#include <set>

#include "daemon/config/config.hpp"
#include "daemon/health/baseline.hpp"
#include "daemon/health/telemetry_checks.hpp"
#include "daemon/health/yardsticks.hpp"

namespace gpucanary::health {

enum class Outcome { kPassed, kSlow, kWrongData, kInconclusive, kError, kHang, kSkipped, kNotApplicable };

constexpr std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames = {"passed", "slow", "wrong_data", "inconclusive",
                                 "error",  "hang", "skipped",    "not_applicable"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

/// One probe, once, on one GPU, as the scheduler hands it in.
struct Attempt {
  config::ProbePtr probe;
  protocol::Scope scope = protocol::Scope::kGpu;
  protocol::Mode mode = protocol::Mode::kRound;
  std::uint64_t seed = 0;
  protocol::Result result;
  /// Its error is a hang that this GPU is to blame for.
  bool hung = false;
  telemetry::Readings under_load;

  ProbeKey key() const { return {probe->name, scope, mode == protocol::Mode::kDeep}; }
};

struct JudgedReading {
  protocol::Reading reading;
  std::optional<Judgement> judgement;
  /// A check that has no yardstick for it yet.
  std::string awaits;
};

/// An attempt, once it has been judged; or a skip.
struct Run {
  ProbeKey key;
  Outcome outcome = Outcome::kSkipped;
  std::string reason;
  std::string message;
  Timestamp time = 0;
  std::uint64_t seed = 0;
  double seconds = 0;
  bool contended = false;
  std::vector<JudgedReading> readings;
  std::vector<protocol::Table> tables;
  telemetry::Readings under_load;

  bool is_pass() const { return outcome == Outcome::kPassed || outcome == Outcome::kNotApplicable; }
};

struct ProbeRecord {
  /// A skip replaces only another skip, so that a busy GPU still shows its last readings.
  std::optional<Run> last;
  /// The age of the last pass, counting only time in which the probe could have run. An error voids the pass.
  std::optional<Duration> pass_age;
  std::optional<Timestamp> last_success;
  std::uint64_t runs = 0;
  std::map<std::string, std::uint64_t> errors;
  std::map<std::string, std::uint64_t> skips;
  std::string carry;

  /// The latest uncontended readings, for its siblings to be held against.
  struct Reference {
    std::string conditions;
    Instant at;
    SeriesValues values;
  } reference;
};

/// The part of a GPU's record that outlives the daemon.
struct StoredGpu {
  telemetry::Identity identity;
  std::vector<Finding> findings;
  Baselines baselines;
};

struct GpuRecord : StoredGpu {
  config::Expectations expectations;
  std::map<ProbeKey, ProbeRecord> probes;
  std::map<std::pair<std::string, std::string>, std::uint64_t> events;
  CounterMarks marks;
  /// For each telemetry check, the sweeps in a row that disagree with what stands.
  std::map<std::string, int> streaks;
  std::optional<Instant> hung_since;
  /// Its first round has a part on several GPUs still to come.
  bool awaits_node_round = false;

  const Finding* finding(const std::string& check, const ProbeKey& source = {}) const;
  /// A telemetry check has seen something bad, and has not confirmed it yet.
  bool under_suspicion() const;
  void void_passes();
};

using Records = std::map<GpuId, GpuRecord>;

/// A finding that was raised or cleared, or a driver event.
struct Event {
  Timestamp time = 0;
  std::string what;
  std::string detail;
};

/// Where the ledger writes what must last.
class Journal {
 public:
  virtual ~Journal() = default;
  virtual void save(const StoredGpu& gpu) = 0;
  virtual void erase(const GpuId& gpu) = 0;
  virtual void append(const telemetry::Identity& gpu, const Run& run) = 0;
  virtual void append(const telemetry::Identity& gpu, const Event& event) = 0;
};

}  // namespace gpucanary::health
