#pragma once

#include <functional>

#include "daemon/health/record.hpp"
#include "daemon/process/loop.hpp"

namespace gpucanary::health {

/// How often in a row each check has found one probe slow on one GPU, within one round.
using Strikes = std::map<std::string, int>;

/// Turns readings into findings. It does no input or output of its own.
class Ledger {
 public:
  /// The first reading and two reruns.
  static constexpr int kStrikesForFinding = 3;

  Ledger(const Clock& clock, const telemetry::Inventory& inventory, Journal& journal, config::ConfigPtr config,
         const std::vector<StoredGpu>& stored);

  const Records& records() const { return records_; }
  /// Grows with every change to the records.
  std::uint64_t revision() const { return revision_; }
  void configure(config::ConfigPtr config);
  /// An operator's word that the GPU was repaired or removed. It must pass again to be healthy.
  void clear(const GpuId& gpu, bool with_baselines);
  /// Every GPU must pass again to be healthy.
  void void_passes();

  // Telemetry
  /// Call it when the inventory changes, and now and then while a GPU hangs.
  void review_inventory();
  /// Says whether it saw something new that a round should look into.
  bool review_sweep(const GpuId& gpu, User user);
  bool review_event(const GpuId& gpu, const telemetry::DriverEvent& event);

  // Probes
  std::map<std::string, double> facts(const GpuId& gpu) const;
  Run skip(const GpuId& gpu, const ProbeKey& key, const std::string& reason);
  /// Lets the siblings see an attempt. Offer every attempt of a round before judging any.
  void offer(const Attempt& attempt);
  /// A slow run is unconfirmed, and wants a rerun, while `strikes` is not empty.
  Run judge(const Attempt& attempt, Strikes& strikes);
  /// Keeps a GPU from being healthy until stop_awaiting(), if this probe has never been tried on it.
  void await_first_run(const GpuId& gpu, const ProbeKey& key);
  void stop_awaiting(const GpuId& gpu);
  void age_passes(Duration elapsed, const std::function<bool(const GpuId&, const config::Probe&)>& could_run);

 private:
  struct Assessment;

  const telemetry::Readings& readings_of(const GpuId& gpu) const;
  bool lacks_telemetry(const Attempt& attempt) const;
  std::string conditions_of(const Attempt& attempt) const;
  References references_for(const GpuRecord& record, const Attempt& attempt, const config::CheckRule& rule,
                            const protocol::Reading& reading, const std::string& conditions) const;
  std::vector<Assessment> assess(GpuRecord& record, const Attempt& attempt, Run& run) const;
  bool judge_speed(GpuRecord& record, const Attempt& attempt, Run& run, Strikes& strikes);
  void learn(GpuRecord& record, const Attempt& attempt);

  void adopt(const telemetry::Identity& identity);
  void inherit(GpuRecord& record, const std::vector<Finding>& findings);
  void review_presence(GpuRecord& record);
  void apply_config(GpuRecord& record);

  void raise(GpuRecord& record, Finding finding);
  void resolve(GpuRecord& record, const std::function<bool(const Finding&)>& which);
  void resolve(GpuRecord& record, const std::string& check, const ProbeKey& source = {});
  void drop(const GpuId& gpu);

  const Clock& clock_;
  const telemetry::Inventory& inventory_;
  Journal& journal_;
  config::ConfigPtr config_;
  Records records_;
  /// By UUID, the findings of cards whose slots others have taken. GPUs answer one by one, so each may yet turn up.
  std::map<std::string, std::vector<Finding>> displaced_;
  std::uint64_t revision_ = 0;
};

}  // namespace gpucanary::health
