// The firmware's table of metrics: the driver's file gpu_metrics, versions 1.1 to 1.9.
//
// rocm_smi_lib is not asked for it. Versions 6 and 7.0 read every GPU's table into one buffer, so that two threads get
// each other's, and give what was there before if the read fails. No release knows the tables of a later driver.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpucanary::telemetry::amd {

/// The numbers are those that table 1.9 gives its fields.
enum class Field {
  kEnergy = 7,
  kProchotResidency = 10,
  kPowerResidency = 11,
  kSocketHeatResidency = 12,
  kRegulatorHeatResidency = 13,
  kMemoryHeatResidency = 14,
  kLinkWidth = 16,
  kLinkSpeed = 17,
  kLinkRecoveries = 24,
  kLinkReplays = 25,
  kFabricRead = 29,
  kFabricWritten = 30,
  kFabricLinkState = 31,
  kGraphicsClock = 33,
  kSocClock = 34,
  kMemoryClock = 37,
  kDieActivity = 40,
  kVideoActivity = 42,
  kStackTemperature = 48,
  /// Only in table 1.3.
  kThrottleFlags = -1,
};

class MetricsTable {
 public:
  /// Nothing for an unknown version, or if the bytes do not fit their version.
  static std::optional<MetricsTable> parse(std::string_view bytes);
  /// Such as "1.5".
  static std::string version_of(std::string_view bytes);

  /// By the number of the die, link or engine. Those that the firmware does not fill are left out.
  using Values = std::map<std::size_t, std::uint64_t>;
  Values all(Field field) const;
  std::optional<std::uint64_t> first(Field field) const;

 private:
  bool parse_fixed(std::string_view bytes, int revision);
  bool parse_tagged(std::string_view bytes);
  void append(Field field, std::string_view bytes, std::size_t width);

  std::map<Field, std::vector<std::optional<std::uint64_t>>> fields_;
};

}  // namespace gpucanary::telemetry::amd
