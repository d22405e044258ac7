#include "daemon/service/environment.hpp"

#include <unistd.h>

#include "daemon/health/telemetry_checks.hpp"
#include "daemon/metrics/catalogue.hpp"

namespace gpucanary::service {

std::string_view version() { return GPUCANARY_VERSION; }

std::filesystem::path config_file(const std::filesystem::path& named) {
  return !named.empty() ? named : access(kUsualConfig, F_OK) == 0 ? kUsualConfig : "";
}

config::Environment own_environment() {
  config::Environment environment{std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path()};
  for (const health::DaemonCheck& check : health::daemon_checks()) environment.checks.push_back(check.rule);
  for (const auto& [name, description] : metrics::catalogue({})) environment.metrics.insert(name);
  return environment;
}

}  // namespace gpucanary::service
