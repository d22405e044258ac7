#include "daemon/http/web_config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/setting.hpp"
#include "daemon/http/limits.hpp"
#include "daemon/http/tls.hpp"

namespace gpucanary::http {
namespace {

Users read_users(const Setting& section) {
  Users users;
  for (const Setting& user : section.entries()) {
    if (user.written_key().find(':') != std::string::npos) user.refuse("a user's name cannot contain ':'");
    // The value is never quoted back: it may be the password itself.
    const auto cost = bcrypt_cost(user.text());
    if (!cost) user.refuse("expected a bcrypt hash; make one with: htpasswd -nBC 10 '' | tr -d ':\\n'");
    if (*cost > kMaxBcryptCost) {
      user.refuse(fmt::format("the bcrypt cost is {}; hash it again with {} or less", *cost, kMaxBcryptCost));
    }
    users[user.written_key()] = user.text();
  }
  return users;
}

Headers read_headers(const Setting& section) {
  section.allow_only({"content_security_policy", "strict_transport_security", "x_content_type_options",
                      "x_frame_options", "x_xss_protection"},
                     "header");
  Headers headers;
  for (const Setting& header : section.entries()) {
    if (header.is_empty()) continue;
    if (header.key() == "x_frame_options") header.choice({"deny", "sameorigin"});
    if (header.key() == "x_content_type_options") header.choice({"nosniff"});
    if (header.text().size() > 4096 || std::ranges::any_of(header.text(), [](char c) { return c < ' ' || c > '~'; })) {
      header.refuse("expected one line of at most 4096 ASCII characters");
    }
    std::string name = header.written_key();
    std::ranges::replace(name, '_', '-');
    headers.emplace_back(name, header.text());
  }
  return headers;
}

}  // namespace

std::optional<int> bcrypt_cost(std::string_view hash) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kAlphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  const bool bcrypt = hash.starts_with("$2a$") || hash.starts_with("$2b$") || hash.starts_with("$2y$");
  if (!bcrypt || hash.size() != 60 || hash.find_first_not_of(kDigits, 4) != 6 || hash[6] != '$' ||
      hash.find_first_not_of(kAlphabet, 7) != std::string_view::npos) {
    return std::nullopt;
  }
  const int cost = (hash[4] - '0') * 10 + (hash[5] - '0');
  return cost >= 4 ? std::optional(cost) : std::nullopt;
}

std::shared_ptr<const WebConfig> load_web_config(const std::filesystem::path& file) {
  const Setting root = Setting::load(file);
  root.allow_only({"tls_server_config", "http_server_config", "basic_auth_users", "rate_limit"});
  // A file that was cut short while being written must not open the server to everyone.
  if (root.is_empty()) root.refuse("the file is empty; write {} for plain HTTP with no users");
  for (const Setting& section : root.entries()) {
    if (section.is_empty()) section.refuse("the section is empty; fill it in, remove it, or write {}");
  }
  if (const Setting* limit = root.find("rate_limit"); limit != nullptr && !limit->entries().empty()) {
    limit->refuse("not supported, since one client could use it up for all; remove it (password checks are limited)");
  }

  auto web = std::make_shared<WebConfig>();
  if (const Setting* tls = root.find("tls_server_config"); tls != nullptr && !tls->entries().empty()) {
    web->tls = make_tls_context(*tls, file.parent_path());
  }
  if (const Setting* users = root.find("basic_auth_users")) web->users = read_users(*users);
  if (const Setting* server = root.find("http_server_config")) {
    server->allow_only({"http2", "headers"});
    // It only permits HTTP/2, and every client also speaks HTTP/1.1.
    if (const Setting* http2 = server->find("http2")) http2->flag();
    if (const Setting* headers = server->find("headers")) web->headers = read_headers(*headers);
  }
  return web;
}

}  // namespace gpucanary::http
