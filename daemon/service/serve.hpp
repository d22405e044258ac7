#pragma once

#include "daemon/service/node.hpp"

namespace gpucanary::service {

struct ServeOptions {
  NodeOptions node;
  /// Empty for the usual one, which may come to exist before a reload.
  std::filesystem::path config_file;
  std::filesystem::path web_config_file;
  /// Wins over the config's.
  std::optional<config::ListenAddress> listen;
  /// If it is not given and the usual one cannot be had, the daemon runs without, but it never probes real GPUs
  /// beside a daemon that has it.
  std::optional<std::filesystem::path> socket;
};

/// Runs the daemon until SIGTERM or SIGINT. Throws InputError if it cannot start.
void serve(const ServeOptions& options);

}  // namespace gpucanary::service
