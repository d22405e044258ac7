#pragma once

#include "common/scenario.hpp"

namespace gpucanary::telemetry {

/// Scenario::load(), which also refuses a signal or a label that the signal table lacks. Such a reading would be
/// dropped, and the rehearsal would show a healthy GPU. So would an `in_probe` that is none of `probes`, where the
/// caller knows them. Throws InputError.
Scenario load_checked_scenario(const std::filesystem::path& file, const std::vector<std::string>& probes = {});

}  // namespace gpucanary::telemetry
