#pragma once

#include "common/scenario.hpp"

namespace gpucanary::telemetry {

/// Scenario::load(), which also refuses a signal or a label that the signal table lacks. Such a reading would be
/// dropped, and the rehearsal would show a healthy GPU. Throws InputError.
Scenario load_checked_scenario(const std::filesystem::path& file);

}  // namespace gpucanary::telemetry
