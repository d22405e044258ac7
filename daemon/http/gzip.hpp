#pragma once

#include <map>
#include <string_view>

#include "daemon/http/site.hpp"

namespace gpucanary::http {

/// Whether an Accept-Encoding header allows gzip.
bool accepts_gzip(std::string_view accept_encoding);

/// Compresses each document once, and forgets it when the document has gone.
class Compressor {
 public:
  Document gzip(const Document& document);

 private:
  std::map<std::weak_ptr<const std::string>, Document, std::owner_less<>> compressed_;
};

}  // namespace gpucanary::http
