#pragma once

#include "daemon/config/config.hpp"

namespace gpucanary::service {

inline constexpr const char* kUsualConfig = "/etc/gpucanary/gpucanary.yaml";

std::string_view version();

/// The file that was named, or the usual one if it exists just now; else empty.
std::filesystem::path config_file(const std::filesystem::path& named);

/// Loads config_file(named), and checks the scenario against it while a mistake can still be shown with its line.
/// Throws InputError.
config::ConfigPtr load_config(const std::filesystem::path& named, const config::Environment& environment,
                              const std::optional<std::filesystem::path>& scenario);

/// Of the tree that this program is in.
config::Environment own_environment();

}  // namespace gpucanary::service
