#include <rapidcheck/gtest.h>

#include "tests/unit/health/ledger_rig.hpp"

namespace gpucanary::testing {
namespace {

TEST(ProbeFindings, ALoneGpuThatArrivedBrokenFailsTheHardware) {
  LedgerRig rig(1);
  rig.round({27e9});
  const health::Finding& finding = rig.record().findings.at(0);
  EXPECT_EQ(finding.yardstick, "hardware");
  EXPECT_EQ(finding.measured, 27e9);
  EXPECT_NEAR(finding.expected.value(), 0.6 * 63.0e9, 0.1e9);
  EXPECT_EQ(rig.health(), Health::kDegraded);
}

TEST(ProbeFindings, ASlotThatIsNarrowByDesignIsNoFaultAndNoSibling) {
  LedgerRig rig(2);
  set_signal(rig.gpu(1), "pcie_link_max_width", {{"side", "slot"}}, 8);
  rig.round({54e9, 27e9});
  EXPECT_EQ(rig.health(1), Health::kHealthy);
}

TEST(ProbeFindings, AnotherModelIsNoSibling) {
  LedgerRig rig(2);
  rig.gpu(1).identity.model = "Model 2";
  rig.restart();
  rig.round({54e9, 45e9});
  EXPECT_EQ(rig.health(1), Health::kHealthy);
}

TEST(ProbeFindings, SlowDecayIsNotLearned) {
  LedgerRig rig(1);
  double rate = 54e9;
  for (; rig.checks().empty(); rate *= 0.999) rig.round({rate});
  EXPECT_GT(rate, 0.92 * 54e9);
  EXPECT_EQ(rig.record().findings.at(0).yardstick, "baseline");
}

TEST(ProbeFindings, ABaselineOutlastsARestartAndADriverUpgrade) {
  LedgerRig rig(1);
  rig.round({54e9}, 5);
  rig.gpu().identity.driver = "2.0";
  rig.restart();
  rig.round({48.6e9});
  EXPECT_EQ(rig.checks(), Checks{"link_speed"});
}

TEST(ProbeFindings, ANewPowerCapHasItsOwnBaselineAndTheOldOneReturns) {
  LedgerRig rig(1);
  rig.round({54e9}, 5);
  set_signal(rig.gpu(), "power_cap_watts", {}, 400);
  rig.round({45e9}, 6);
  EXPECT_EQ(rig.health(), Health::kHealthy);
  set_signal(rig.gpu(), "power_cap_watts", {}, 700);
  rig.round({45e9});
  EXPECT_EQ(rig.health(), Health::kDegraded);
}

TEST(ProbeFindings, NewOptionsOrANewCardLearnAgain) {
  LedgerRig rig(1);
  rig.round({54e9}, 5);
  rig.config = config_of("probes: {memory: off, link: {size: 2MiB}}");
  rig.restart();
  rig.round({48e9}, 5);
  rig.gpu().identity.uuid = "GPU-new";
  rig.restart();
  rig.round({42e9});
  EXPECT_EQ(rig.journal.raised, 0);
}

TEST(ProbeFindings, ClearsOnlyWellPastItsThreshold) {
  LedgerRig rig(1);
  rig.round({50e9}, 5);
  rig.round({46e9});
  rig.round({46.6e9});
  EXPECT_EQ(rig.health(), Health::kDegraded);
  rig.round({47.5e9});
  EXPECT_EQ(rig.health(), Health::kHealthy);
}

TEST(ProbeFindings, ContendedAndDeepReadingsEnterNoBaseline) {
  LedgerRig rig(1);
  for (int time = 0; time < 6; ++time) {
    health::Attempt attempt = rig.attempt(0, 1e9);
    attempt.mode = protocol::Mode::kShared;
    rig.settle(attempt);
    attempt = rig.attempt(0, 60e9);
    attempt.mode = protocol::Mode::kDeep;
    rig.settle(attempt);
  }
  EXPECT_EQ(rig.journal.raised, 0);
  EXPECT_TRUE(rig.record().baselines.learned.empty());
}

TEST(ProbeFindings, ABusyHostAtFirstDoesNotLowerTheBaselineForGood) {
  LedgerRig rig(1);
  health::Attempt disturbed = rig.attempt(0, 45e9);
  disturbed.result.readings[0].loose = true;
  for (int time = 0; time < 5; ++time) rig.settle(disturbed);
  rig.round({54e9}, 5);
  rig.settle(disturbed);
  EXPECT_EQ(rig.journal.raised, 0);
  rig.round({48e9});
  EXPECT_EQ(rig.record().findings.at(0).expected, 54e9);
}

TEST(ProbeFindings, WrongDataStaysUntilClearAndThenNeedsAPass) {
  LedgerRig rig(1);
  health::Attempt wrong = rig.attempt(0, 54e9);
  wrong.result.outcome = protocol::Outcome::kWrongData;
  rig.settle(wrong);
  rig.restart();
  rig.round({54e9}, 3);
  EXPECT_EQ(rig.health(), Health::kFailed);
  rig.ledger->clear(address(0), false);
  EXPECT_EQ(rig.health(), Health::kUnknown);
  rig.round({54e9});
  EXPECT_EQ(rig.health(), Health::kHealthy);
}

TEST(ProbeFindings, AnErrorIsNoPassAndNoFault) {
  LedgerRig rig(1);
  rig.round({54e9});
  health::Attempt error = rig.attempt(0, 54e9);
  error.result.outcome = protocol::Outcome::kError;
  rig.settle(error);
  EXPECT_EQ(rig.health(), Health::kUnknown);
}

TEST(ProbeFindings, SwitchingACheckOffDropsItsFinding) {
  LedgerRig rig(1);
  rig.round({1e9});
  rig.ledger->configure(config_of("checks: {link_speed: off}"));
  rig.round({1e9});
  EXPECT_EQ(rig.checks(), Checks{});
}

RC_GTEST_PROP(ProbeFindings, ComeOnlyOfThreeSlowReadingsInARow, (const std::vector<bool>& slow)) {
  LedgerRig rig(1);
  health::Strikes strikes;
  int in_a_row = 0;
  for (const bool is_slow : slow) {
    rig.ledger->judge(rig.attempt(0, is_slow ? 20e9 : 54e9), strikes);
    in_a_row = is_slow ? in_a_row + 1 : 0;
    RC_ASSERT(rig.checks().empty() == (in_a_row < 3));
  }
}

constexpr const char* kHostBoundLink = "{probes: {memory: off}, checks: {link_speed: {alone: 35%}}}";

TEST(ProbeFindings, AHostThatComesAndGoesIsLearnedOverARestartAndHidesNoLargeLoss) {
  LedgerRig rig(1, kHostBoundLink);
  for (int time = 0; time < 20; ++time) rig.round({time % 4 == 3 ? 52e9 : 54e9});
  rig.restart();
  rig.round({49e9});
  EXPECT_EQ(rig.journal.raised, 0);
  rig.round({43e9});
  EXPECT_EQ(rig.checks(), Checks{"link_speed"});
}

TEST(ProbeFindings, AHostThatHasBecomeQuietIsJudgedTightlyAgain) {
  LedgerRig rig(1, kHostBoundLink);
  for (int time = 0; time < 20; ++time) rig.round({time % 4 == 3 ? 52e9 : 54e9});
  rig.round({54e9}, 130);
  rig.round({49e9});
  EXPECT_EQ(rig.checks(), Checks{"link_speed"});
}

RC_GTEST_PROP(ProbeFindings, NoDecayWidensItsOwnThreshold, ()) {
  LedgerRig rig(1, kHostBoundLink);
  rig.round({54e9}, 5);
  for (double rate = 54e9; rate >= 0.93 * 54e9;) rig.round({rate *= 1 - 0.001 * *rc::gen::inRange(1, 60)});
  RC_ASSERT(rig.checks() == Checks{"link_speed"});
}

TEST(ProbeFindings, ANewDriverMustPassForItself) {
  LedgerRig rig(1);
  rig.round({54e9});
  rig.gpu().identity.driver = "2.0";
  rig.ledger->review_inventory();
  EXPECT_EQ(rig.health(), Health::kUnknown);
}

}  // namespace
}  // namespace gpucanary::testing
