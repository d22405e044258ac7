#include <rapidcheck/gtest.h>

#include "tests/unit/health/ledger_rig.hpp"

namespace gpucanary::testing {
namespace {

using Worse = config::CheckRule::Worse;

health::Judgement judged(double value, Worse worse, const config::Thresholds& thresholds,
                         const health::References& references = {}, bool loose = false) {
  return health::judge_reading({"m", {}, value, loose}, {.worse = worse}, thresholds, references).value();
}

TEST(Yardsticks, SickSiblingsDoNotExcuseEachOther) {
  EXPECT_FALSE(judged(85, Worse::kLower, {.siblings = 0.1}, {.siblings = {85, 100}}).ok);
  EXPECT_FALSE(judged(115, Worse::kHigher, {.siblings = 0.1}, {.siblings = {115, 100}}).ok);
}

TEST(Yardsticks, OneFastSiblingDoesNotCondemnTheRest) {
  EXPECT_TRUE(judged(100, Worse::kLower, {.siblings = 0.1}, {.siblings = {100, 100, 130}}).ok);
}

TEST(Yardsticks, DriftIsBadInEitherDirection) {
  EXPECT_FALSE(judged(-900, Worse::kFurther, {.limit = 200}).ok);
  EXPECT_TRUE(judged(-24, Worse::kFurther, {.limit = 200}).ok);
}

TEST(Yardsticks, ALimitOfZeroPassesAndClearsAtZero) {
  EXPECT_TRUE(judged(0, Worse::kHigher, {.limit = 0}).clears);
  EXPECT_FALSE(judged(1, Worse::kHigher, {.limit = 0}).ok);
}

TEST(Yardsticks, ALooseReadingIsNotHeldToTheHardware) {
  const config::Thresholds thresholds{.hardware = 0.5, .baseline = 0.07};
  EXPECT_TRUE(judged(8, Worse::kLower, thresholds, {.hardware = 100, .baseline = 10}, true).ok);
  EXPECT_FALSE(judged(4, Worse::kLower, thresholds, {.hardware = 100, .baseline = 10}, true).ok);
}

TEST(Yardsticks, OneSeriesAloneMayLoseMoreThanAllTogether) {
  const auto judge = [](double up, double down) {
    const health::References usual{.baseline = 100};
    return health::judge_together({{{"m", {}, up}, usual}, {{"m", {}, down}, usual}}, {},
                                  {.baseline = 0.07, .alone = 0.35})
        .front()
        .value();
  };
  EXPECT_TRUE(judge(80, 100).clears);
  EXPECT_FALSE(judge(90, 90).ok);
  EXPECT_FALSE(judge(50, 100).ok);
  EXPECT_TRUE(judge(93.5, 90).ok);
  EXPECT_FALSE(judge(93.5, 90).clears);
}

TEST(Yardsticks, OnlyTheSteadiestSeriesWanderWidensTheShares) {
  const auto passes = [](double value, double wander, double other_wander) {
    const auto judgements = health::judge_together({{{"m", {}, value}, {.baseline = 100, .wander = wander}},
                                                    {{"m", {}, value}, {.baseline = 100, .wander = other_wander}}},
                                                   {}, {.baseline = 0.07, .alone = 0.35});
    return judgements.front().value().ok;
  };
  EXPECT_FALSE(passes(90, 0.001, 0.06));
  EXPECT_TRUE(passes(90, 0.02, 0.06));
  EXPECT_FALSE(passes(80, 0.02, 0.06));
  EXPECT_FALSE(passes(60, 0.5, 0.5));
}

RC_GTEST_PROP(Yardsticks, ABetterReadingIsNeverJudgedWorse, ()) {
  const auto rate = rc::gen::map(rc::gen::inRange(1, 200), [](int whole) { return static_cast<double>(whole); });
  const health::References references{*rate, *rc::gen::container<std::vector<double>>(rate), *rate};
  const config::Thresholds thresholds{true, 0.6, 0.1, 0.07};
  const double value = *rate;
  const auto slower = judged(value, Worse::kLower, thresholds, references);
  const auto faster = judged(value + *rate, Worse::kLower, thresholds, references);
  RC_ASSERT(faster.ok >= slower.ok);
  RC_ASSERT(faster.clears >= slower.clears);
  RC_ASSERT(slower.ok >= slower.clears);
  RC_ASSERT(slower.ok == (value >= slower.threshold));
}

TEST(Verdict, AFaultOutranksNoVerdictAndThatOutranksHealthy) {
  EXPECT_EQ(health::exit_code(std::vector{Health::kHealthy, Health::kHealthy}), 0);
  EXPECT_EQ(health::exit_code(std::vector{Health::kHealthy, Health::kUnknown}), 3);
  EXPECT_EQ(health::exit_code(std::vector{Health::kUnknown, Health::kDegraded}), 1);
  EXPECT_EQ(health::exit_code({}), 3);
}

TEST(Verdict, ACardAndItsPartitionsShareTheirFaults) {
  const auto shared = [](Health card, Health second) {
    std::map<GpuId, health::Verdict> verdicts = {{"a", {card}}, {"a/0", {Health::kHealthy}}, {"a/1", {second}}};
    health::share_verdicts_within_cards(verdicts);
    return std::vector{verdicts["a"].health, verdicts["a/0"].health};
  };
  using enum Health;
  EXPECT_EQ(shared(kHealthy, kHealthy), (std::vector{kHealthy, kHealthy}));
  EXPECT_EQ(shared(kHealthy, kFailed), (std::vector{kFailed, kHealthy}));
  EXPECT_EQ(shared(kDegraded, kHealthy), (std::vector{kDegraded, kDegraded}));
  EXPECT_EQ(shared(kUnknown, kHealthy), (std::vector{kUnknown, kUnknown}));
}

TEST(Verdict, ADividedCardWhoseTelemetryIsSilentIsNotHealthy) {
  telemetry::Gpu card{.presence = telemetry::Presence::kAnswering};
  EXPECT_EQ(health::verdict_of_divided_card({}, &card, false).health, Health::kHealthy);
  card.presence = telemetry::Presence::kHung;
  EXPECT_EQ(health::verdict_of_divided_card({}, &card, false).health, Health::kUnknown);
}

}  // namespace
}  // namespace gpucanary::testing
