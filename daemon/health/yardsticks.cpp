#include "daemon/health/yardsticks.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/health/baseline.hpp"

namespace gpucanary::health {
namespace {

using Worse = config::CheckRule::Worse;

constexpr double kLooseTolerance = 0.5;
constexpr double kRelativeHysteresis = 0.02;
constexpr double kLimitHysteresis = 0.1;
/// More than six, since readings mostly lie below their baseline, and steps understate a host's slow swings.
constexpr double kWandersTolerated = 8;

struct Yardstick {
  const char* name;
  double expected;
  double threshold;
  double hysteresis;
};

config::Thresholds tolerating(config::Thresholds thresholds, double loss) {
  for (auto* tolerance : {&thresholds.siblings, &thresholds.baseline}) {
    if (*tolerance) *tolerance = std::max(**tolerance, loss);
  }
  return thresholds;
}

}  // namespace

std::optional<Judgement> judge_reading(const protocol::Reading& reading, const config::CheckRule& rule,
                                       const config::Thresholds& thresholds, References references) {
  if (!thresholds.enabled) return std::nullopt;
  // Times `better`, a higher number is always the better one.
  const double better = rule.worse == Worse::kLower ? 1 : -1;
  const auto magnitude = [&](double value) { return rule.worse == Worse::kFurther ? std::abs(value) : value; };

  std::vector<Yardstick> yardsticks;
  const auto add_relative = [&](const char* name, double reference, double tolerance) {
    if (reading.loose) tolerance = std::max(tolerance, kLooseTolerance);
    const double threshold = reference - better * tolerance * std::abs(reference);
    yardsticks.push_back({name, reference, threshold, std::min(kRelativeHysteresis, tolerance / 3)});
  };
  if (thresholds.limit) yardsticks.push_back({"limit", *thresholds.limit, *thresholds.limit, kLimitHysteresis});
  if (thresholds.hardware && references.hardware && !reading.loose) {
    const double floor = *references.hardware * *thresholds.hardware;
    yardsticks.push_back({"hardware", floor, floor, kRelativeHysteresis});
  }
  if (thresholds.siblings && !references.siblings.empty()) {
    // The better middle value, so that sick siblings do not excuse each other.
    for (double& sibling : references.siblings) sibling = better * magnitude(sibling);
    add_relative("siblings", better * upper_median(std::move(references.siblings)), *thresholds.siblings);
  }
  if (thresholds.baseline && references.baseline) {
    add_relative("baseline", magnitude(*references.baseline), *thresholds.baseline);
  }
  if (yardsticks.empty()) return std::nullopt;

  const auto margin = [&](const Yardstick& each) { return better * (magnitude(reading.value) - each.threshold); };
  auto shown = std::ranges::find_if(yardsticks, [&](const Yardstick& each) { return margin(each) < 0; });
  const bool ok = shown == yardsticks.end();
  if (ok) shown = std::ranges::min_element(yardsticks, {}, margin);
  const bool clears = std::ranges::all_of(
      yardsticks, [&](const Yardstick& each) { return margin(each) >= each.hysteresis * std::abs(each.threshold); });
  return Judgement{rule.name, shown->name, shown->expected, shown->threshold, ok, clears};
}

std::vector<std::optional<Judgement>> judge_together(
    const std::vector<std::pair<protocol::Reading, References>>& series, const config::CheckRule& rule,
    const config::Thresholds& thresholds) {
  const auto judge_all = [&](const config::Thresholds& by) {
    std::vector<std::optional<Judgement>> judgements;
    judgements.reserve(series.size());
    for (const auto& [reading, references] : series) judgements.push_back(judge_reading(reading, rule, by, references));
    return judgements;
  };
  if (!thresholds.alone) return judge_all(thresholds);

  // Where even the steadiest series comes and goes, the host can slow them all.
  double wander = HUGE_VAL;
  for (const auto& [reading, references] : series) wander = std::min(wander, references.wander);
  auto strict = judge_all(tolerating(thresholds, std::min(kWandersTolerated * wander, *thresholds.alone)));
  // A fault of the GPU slows every series. One series that dips by itself mostly shows a busy host.
  const bool none_clears = std::ranges::none_of(strict, [](const auto& each) { return each && each->clears; });
  if (std::ranges::none_of(strict, [](const auto& each) { return each && each->ok; })) return strict;

  config::Thresholds lenient = tolerating(thresholds, *thresholds.alone);
  if (lenient.hardware) *lenient.hardware *= 1 - *thresholds.alone;
  auto judgements = judge_all(lenient);
  for (std::size_t i = 0; i < judgements.size(); ++i) {
    auto& judgement = judgements[i];
    const auto& for_all = strict[i];
    if (!judgement || !for_all) continue;
    judgement->clears &= !none_clears;
    if (for_all->threshold != judgement->threshold) judgement->threshold_for_all = for_all->threshold;
  }
  return judgements;
}

}  // namespace gpucanary::health
