#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/worker_protocol.hpp"
#include "daemon/config/check_rule.hpp"

namespace gpucanary::health {

/// One value for each series of a probe, by series_name().
using SeriesValues = std::map<std::string, double>;

std::string series_name(const protocol::Reading& reading);

/// What one card in one slot measured while it was good.
struct Baselines {
  static constexpr std::size_t kSamples = 5;
  /// Jobs may set their own power or clock limits for a while; the usual baseline must outlast that.
  static constexpr std::size_t kConditionsKept = 4;

  struct Learned {
    std::string probe;
    /// The options and limits that it holds for.
    std::string conditions;
    std::map<std::string, std::vector<double>> samples;
  };
  /// Most recently used last.
  std::vector<Learned> learned;

  /// Nothing until the reading's series has all its samples. Loose readings are learned apart, so that a busy host
  /// does not lower the baseline for good; either kind stands in for the other until that has its own.
  std::optional<double> value(const std::string& probe, const std::string& conditions,
                              const protocol::Reading& reading) const;
  /// How far the series has lately moved between good rounds, as a standard deviation over its median. Only steps
  /// back to the better count, so that neither decay nor a fault adds to it.
  double wander(const std::string& probe, const std::string& conditions, const protocol::Reading& reading,
                config::CheckRule::Worse worse) const;
  /// A series that has all its samples is frozen. The wander of `followed` is kept. Says whether to save.
  bool learn(const std::string& probe, const std::string& conditions, const std::vector<protocol::Reading>& readings,
             const std::vector<protocol::Reading>& followed);

 private:
  const std::vector<double>& samples_of(const std::string& probe, const std::string& conditions,
                                        const std::string& name) const;
};

/// Of an even number of values, the higher of the middle two.
double upper_median(std::vector<double> values);

}  // namespace gpucanary::health
