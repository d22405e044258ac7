#include "tests/unit/health/ledger_rig.hpp"

namespace gpucanary::testing {
namespace {

using health::User;

TEST(TelemetryFindings, AnOldErrorCountIsHistoryAndANewErrorIsAFault) {
  LedgerRig rig(1);
  const Labels dram = {{"kind", "uncorrectable"}, {"block", "dram"}};
  for (const double count : {7, 7, 0, 0}) {
    set_signal(rig.gpu(), "ecc_errors_total", dram, count);
    set_signal(rig.gpu(), "ecc_errors_total", {{"kind", "correctable"}, {"block", "dram"}}, 100 - count);
    rig.sweep(1);
  }
  EXPECT_EQ(rig.checks(), Checks{});
  set_signal(rig.gpu(), "ecc_errors_total", dram, 1);
  rig.sweep(5);
  EXPECT_EQ(rig.checks(), Checks{"ecc_uncorrectable"});
  EXPECT_EQ(rig.health(), Health::kFailed);
}

TEST(TelemetryFindings, APowerBrakeIsToldFromCappingAndMustLast) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "throttled", {{"cause", "power_cap"}}, 1);
  for (const int braked : {0, 0, 0, 1, 1, 0, 1, 1}) {
    set_signal(rig.gpu(), "throttled", {{"cause", "power_brake"}}, braked);
    rig.sweep(1);
  }
  EXPECT_EQ(rig.checks(), Checks{});
  rig.sweep(1);
  EXPECT_EQ(rig.checks(), Checks{"power_brake"});
  set_signal(rig.gpu(), "throttled", {{"cause", "power_brake"}}, 0);
  rig.sweep(2);
  EXPECT_EQ(rig.checks(), Checks{"power_brake"});
  rig.sweep(1);
  EXPECT_EQ(rig.checks(), Checks{});
}

TEST(TelemetryFindings, AGpuThatNeedsAResetOrCannotRemapHasFailed) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "reset_required", {}, 1);
  set_signal(rig.gpu(), "row_remap_failed", {}, 1);
  rig.sweep(1);
  EXPECT_EQ(rig.checks(), (Checks{"reset_required", "row_remap_failure"}));
}

TEST(TelemetryFindings, AnAbsentSignalClearsNothing) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "reset_required", {}, 1);
  rig.sweep(1);
  rig.gpu().readings.clear();
  rig.sweep(5);
  EXPECT_EQ(rig.health(), Health::kFailed);
}

TEST(TelemetryFindings, TheLinkIsJudgedOnlyUnderLoad) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "pcie_link_generation", {}, 1);
  set_signal(rig.gpu(), "pcie_link_width", {}, 16);
  rig.sweep(5);
  set_signal(rig.gpu(), "gpu_utilization_ratio", {}, 1);
  rig.sweep(5, User::kJob);
  EXPECT_EQ(rig.checks(), Checks{});

  health::Attempt attempt = rig.attempt(0, 54e9);
  attempt.under_load = {{"pcie_link_generation", {}, 4}, {"pcie_link_width", {}, 16}};
  rig.settle(attempt);
  EXPECT_EQ(rig.record().findings.at(0).summary,
            "The PCIe link runs below its maximum under load: Gen4 x16 where Gen5 x16 is possible");
}

TEST(TelemetryFindings, ANarrowLinkShowsUnderAJobToo) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "pcie_link_generation", {}, 5);
  set_signal(rig.gpu(), "pcie_link_width", {}, 8);
  set_signal(rig.gpu(), "gpu_utilization_ratio", {}, 0.9);
  rig.sweep(3, User::kJob);
  EXPECT_EQ(rig.checks(), Checks{"pcie_link"});
}

TEST(TelemetryFindings, ReplaysAreJudgedByTheirRate) {
  LedgerRig rig(1);
  double total = 1e6;
  const auto replay = [&](double each_sweep, int sweeps) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      set_signal(rig.gpu(), "pcie_replays_total", {}, total += each_sweep);
      rig.sweep(1);
    }
    return rig.checks();
  };
  EXPECT_EQ(replay(2, 50), Checks{});
  EXPECT_EQ(replay(100, 3), Checks{"pcie_replays"});
  EXPECT_EQ(replay(0, 16), Checks{});
}

TEST(TelemetryFindings, EachSensorIsHeldToItsOwnLimit) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "temperature_limit_celsius", {{"sensor", "gpu"}, {"limit", "slowdown"}}, 89);
  set_signal(rig.gpu(), "temperature_limit_celsius", {{"sensor", "memory"}, {"limit", "slowdown"}}, 95);
  set_signal(rig.gpu(), "temperature_celsius", {{"sensor", "memory"}}, 92);
  rig.sweep(3);
  EXPECT_EQ(rig.checks(), Checks{});
  set_signal(rig.gpu(), "temperature_celsius", {{"sensor", "gpu"}}, 92);
  rig.sweep(3);
  EXPECT_EQ(rig.checks(), Checks{"overheating"});
}

TEST(TelemetryFindings, MemoryIsMissingOnlyWhenNobodyIsThere) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "memory_used_bytes", {}, 20e9);
  rig.sweep(5, User::kJob);
  rig.sweep(5, User::kWorker);
  EXPECT_EQ(rig.checks(), Checks{});
  EXPECT_TRUE(rig.record().under_suspicion());
  rig.sweep(3);
  EXPECT_EQ(rig.checks(), Checks{"memory_missing"});
}

TEST(TelemetryFindings, EachXidIsCountedAndOnlyAFatalOneIsAFault) {
  LedgerRig rig(1);
  rig.ledger->review_event(address(0), {"xid", "31", false});
  EXPECT_EQ(rig.checks(), Checks{});
  rig.ledger->review_event(address(0), {"xid", "79", true});
  rig.ledger->review_event(address(0), {"xid", "31", false});
  EXPECT_EQ(rig.checks(), Checks{"driver_event"});
  EXPECT_EQ(rig.record().events.at({"xid", "31"}), 2U);
  EXPECT_EQ(rig.record().events.at({"xid", "79"}), 1U);
}

TEST(TelemetryFindings, ATrickleOfReplaysOverALongGapIsNoBurst) {
  LedgerRig rig(1);
  set_signal(rig.gpu(), "pcie_replays_total", {}, 0);
  rig.sweep(1);
  rig.clock.run_for(24h);
  set_signal(rig.gpu(), "pcie_replays_total", {}, 1000);
  rig.sweep(5);
  EXPECT_EQ(rig.checks(), Checks{});
}

TEST(TelemetryFindings, ALifetimeErrorCountServesWhereThereIsNoOther) {
  LedgerRig rig(1);
  for (const double count : {7, 7, 8}) {
    EXPECT_EQ(rig.checks(), Checks{});
    set_signal(rig.gpu(), "ecc_lifetime_errors_total", {{"kind", "uncorrectable"}}, count);
    rig.sweep(1);
  }
  EXPECT_EQ(rig.checks(), Checks{"ecc_uncorrectable"});
}

}  // namespace
}  // namespace gpucanary::testing
