#include "daemon/health/baseline.hpp"

#include <algorithm>
#include <cmath>

namespace gpucanary::health {
namespace {

constexpr std::size_t kMostRecent = 128;
/// Recent readings are saved, and dropped, this many at a time.
constexpr std::size_t kRecentStep = 8;

std::string recent_name(const protocol::Reading& reading) { return series_name(reading) + " (recent)"; }

std::string samples_name(const protocol::Reading& reading, bool loose) {
  return series_name(reading) + (loose ? " (loose)" : "");
}

}  // namespace

std::string series_name(const protocol::Reading& reading) {
  std::string name = reading.metric;
  for (const auto& [label, value] : reading.labels) name.append(" ").append(label).append("=").append(value);
  return name;
}

double upper_median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

const std::vector<double>& Baselines::samples_of(const std::string& probe, const std::string& conditions,
                                                 const std::string& name) const {
  static const std::vector<double> none;
  for (const Learned& each : learned) {
    if (each.probe == probe && each.conditions == conditions && each.samples.contains(name))
      return each.samples.at(name);
  }
  return none;
}

std::optional<double> Baselines::value(const std::string& probe, const std::string& conditions,
                                       const protocol::Reading& reading) const {
  for (const bool loose : {reading.loose, !reading.loose}) {
    const auto& samples = samples_of(probe, conditions, samples_name(reading, loose));
    if (samples.size() >= kSamples) return upper_median(samples);
  }
  return std::nullopt;
}

double Baselines::wander(const std::string& probe, const std::string& conditions, const protocol::Reading& reading,
                         config::CheckRule::Worse worse) const {
  const auto& recent = samples_of(probe, conditions, recent_name(reading));
  if (recent.size() < 2 || upper_median(recent) == 0) return 0;
  const double better = worse == config::CheckRule::Worse::kLower ? 1 : -1;
  // A step has twice the variance of a reading, and half of all steps count.
  double squares = 0;
  for (std::size_t i = 1; i < recent.size(); ++i)
    squares += std::pow(std::max(0.0, better * (recent[i] - recent[i - 1])), 2);
  return std::sqrt(squares / static_cast<double>(recent.size() - 1)) / std::abs(upper_median(recent));
}

bool Baselines::learn(const std::string& probe, const std::string& conditions,
                      const std::vector<protocol::Reading>& readings, const std::vector<protocol::Reading>& followed) {
  if (readings.empty()) return false;
  const auto of_probe = [&](const Learned& each) { return each.probe == probe; };
  const auto known = std::ranges::find_if(
      learned, [&](const Learned& each) { return of_probe(each) && each.conditions == conditions; });
  if (known != learned.end()) {
    std::rotate(known, known + 1, learned.end());
  } else {
    if (static_cast<std::size_t>(std::ranges::count_if(learned, of_probe)) >= kConditionsKept) {
      learned.erase(std::ranges::find_if(learned, of_probe));
    }
    learned.push_back({probe, conditions});
  }
  bool changed = false;
  auto& all_samples = learned.back().samples;
  // A plugin could make up new labels for ever.
  const auto has_room = [&](const std::string& name) {
    return all_samples.size() < 1024 || all_samples.contains(name);
  };
  for (const protocol::Reading& reading : readings) {
    const std::string name = samples_name(reading, reading.loose);
    if (!has_room(name) || all_samples[name].size() >= kSamples) continue;
    all_samples[name].push_back(reading.value);
    changed = true;
  }
  for (const protocol::Reading& reading : followed) {
    if (!has_room(recent_name(reading))) continue;
    auto& recent = all_samples[recent_name(reading)];
    if (recent.size() >= kMostRecent) recent.erase(recent.begin(), recent.begin() + kRecentStep);
    recent.push_back(reading.value);
    changed |= recent.size() % kRecentStep == 0;
  }
  return changed;
}

}  // namespace gpucanary::health
