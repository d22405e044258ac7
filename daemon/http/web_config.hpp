#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/http/message.hpp"

namespace gpucanary::http {

/// Each user's bcrypt hash.
using Users = std::map<std::string, std::string>;

/// TLS and users, compiled from a file in the format of Prometheus' exporter-toolkit.
struct WebConfig {
  /// Null for plain HTTP.
  std::shared_ptr<SSL_CTX> tls;
  /// Empty if no password is asked for.
  Users users;
  /// Set on every reply.
  Headers headers;
};

/// Throws InputError. It reads files, so a running daemon calls it off the loop.
std::shared_ptr<const WebConfig> load_web_config(const std::filesystem::path& file);

/// Nothing if `hash` is not a bcrypt hash.
std::optional<int> bcrypt_cost(std::string_view hash);

}  // namespace gpucanary::http
