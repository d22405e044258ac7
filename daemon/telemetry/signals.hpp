#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpucanary::telemetry {

/// A row of the table of everything that telemetry can report. The metric is "gpucanary_" and the name;
/// a name that ends in _total is a counter.
struct Signal {
  std::string_view name;
  /// Comma-separated, besides gpu.
  std::string_view labels;
  std::string_view help;
  /// A value outside these is impossible, and so absent.
  double min;
  double max;

  std::vector<std::string> label_names() const;
};

std::span<const Signal> signal_table();
/// Null if there is no such signal.
const Signal* find_signal(std::string_view name);

}  // namespace gpucanary::telemetry
