#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "daemon/http/site.hpp"

namespace gpucanary::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// A GET or a HEAD.
struct Request {
  std::string path;
  std::string query;
  std::string host;
  std::string authorization;
  /// The client's IP address.
  std::string peer;
  bool encrypted = false;
  bool takes_gzip = false;
};

struct Reply {
  unsigned status = 200;
  std::string content_type;
  Document body;
  Headers headers;

  static Reply text(unsigned status, const std::string& line, Headers headers = {}) {
    return {status, "text/plain; charset=utf-8", std::make_shared<const std::string>(line + "\n"), std::move(headers)};
  }
};

using Respond = std::function<void(Reply)>;

}  // namespace gpucanary::http
