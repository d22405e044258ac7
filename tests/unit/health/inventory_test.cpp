#include "tests/unit/health/ledger_rig.hpp"

namespace gpucanary::testing {
namespace {

using telemetry::Presence;

void condemn(LedgerRig& rig, int index) { rig.ledger->review_event(address(index), {"xid", "48", true}); }

TEST(Inventory, AGpuThatLeftTheBusIsLostOverRestartsUntilCleared) {
  LedgerRig rig(2);
  rig.inventory.gpus.erase(address(1));
  rig.inventory.on_bus = {address(0)};
  rig.restart();
  rig.restart();
  EXPECT_EQ(rig.checks(1), Checks{"gpu_lost"});
  rig.ledger->clear(address(1), false);
  rig.restart();
  EXPECT_EQ(rig.ledger->records().size(), 1U);
}

TEST(Inventory, AGpuThatIsStillListedAsLostStaysFailedAfterAClear) {
  LedgerRig rig(1);
  rig.gpu().presence = Presence::kLost;
  rig.ledger->review_inventory();
  rig.ledger->clear(address(0), false);
  EXPECT_EQ(rig.checks(), Checks{"gpu_lost"});
}

TEST(Inventory, AClearBeforeDiscoveryKeepsTheBaselines) {
  LedgerRig rig(1);
  rig.round({54e9}, 5);
  condemn(rig, 0);
  const telemetry::Inventory found = std::exchange(rig.inventory, {});
  rig.restart();
  rig.ledger->clear(address(0), false);
  rig.inventory = found;
  rig.restart();
  rig.round({45e9});
  EXPECT_EQ(rig.checks(), Checks{"link_speed"});
}

TEST(Inventory, LosingAccessToEveryGpuIsNoFaultOfTheirs) {
  LedgerRig rig(2);
  rig.inventory.gpus.clear();
  rig.inventory.on_bus = {address(0), address(1)};
  rig.restart();
  EXPECT_EQ(rig.health(0), Health::kUnknown);
  EXPECT_EQ(rig.journal.raised, 0);
}

TEST(Inventory, AGpuThatReturnsMustPassAgain) {
  LedgerRig rig(1);
  rig.round({54e9});
  for (const Presence presence : {Presence::kLost, Presence::kAnswering}) {
    rig.gpu().presence = presence;
    rig.ledger->review_inventory();
  }
  EXPECT_EQ(rig.health(), Health::kUnknown);
}

TEST(Inventory, ATelemetryHangIsAFaultOnlyIfItLasts) {
  LedgerRig rig(1);
  rig.gpu().presence = Presence::kHung;
  for (const Health expected : {Health::kUnknown, Health::kUnknown, Health::kFailed}) {
    rig.ledger->review_inventory();
    EXPECT_EQ(rig.health(), expected);
    rig.clock.run_for(20s);
  }
}

TEST(Inventory, ACardTakesItsFaultToAnotherSlot) {
  LedgerRig rig(2);
  condemn(rig, 0);
  std::swap(rig.gpu(0).identity.uuid, rig.gpu(1).identity.uuid);
  rig.restart();
  EXPECT_EQ(rig.checks(0), Checks{});
  EXPECT_EQ(rig.checks(1), Checks{"driver_event"});
}

TEST(Inventory, ARenumberedCardIsNotLost) {
  LedgerRig rig(1);
  condemn(rig, 0);
  rig.inventory.gpus = {{address(5), idle_gpu(5)}};
  rig.gpu(5).identity.uuid = "GPU-0";
  rig.inventory.on_bus = {address(5)};
  rig.restart();
  EXPECT_EQ(rig.ledger->records().size(), 1U);
  EXPECT_EQ(rig.checks(5), Checks{"driver_event"});
}

TEST(Inventory, ACardThatIsRenumberedWhileWeWatchIsNotLostEither) {
  LedgerRig rig(1);
  rig.gpu(0).presence = Presence::kLost;
  rig.ledger->review_inventory();
  rig.inventory.gpus[address(5)] = idle_gpu(5);
  rig.gpu(5).identity.uuid = "GPU-0";
  rig.ledger->review_inventory();
  rig.ledger->review_inventory();
  EXPECT_EQ(rig.ledger->records().size(), 1U);
}

TEST(Inventory, APartitionedCardKeepsItsFaultUnderAnotherUuid) {
  LedgerRig rig(1);
  rig.gpu().identity.serial = "1234";
  rig.gpu().identity.partition_mode = "CPX";
  rig.restart();
  rig.ledger->review_event(address(0), {.kind = "reset", .fatal = true});
  rig.gpu().identity.uuid = "GPU-of-the-whole-card";
  rig.restart();
  EXPECT_EQ(rig.checks(), Checks{"driver_event"});
}

TEST(Inventory, AReplacementCardStartsClean) {
  LedgerRig rig(1);
  condemn(rig, 0);
  rig.gpu().identity.uuid = "GPU-new";
  rig.restart();
  EXPECT_EQ(rig.checks(), Checks{});
}

}  // namespace
}  // namespace gpucanary::testing
