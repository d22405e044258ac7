#include "daemon/http/passwords.hpp"

#include <crypt.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <random>

#include "daemon/http/digest.hpp"
#include "daemon/http/limits.hpp"

namespace gpucanary::http {
namespace {

constexpr std::size_t kMaxRemembered = 1024;

/// "user:password"
std::optional<std::string> basic_credentials(std::string_view authorization) {
  constexpr std::string_view kScheme = "Basic ";
  if (!boost::istarts_with(authorization, kScheme)) return std::nullopt;
  auto credentials = from_base64(authorization.substr(kScheme.size()));
  // crypt would ignore whatever follows a NUL.
  if (!credentials || credentials->find(':') == std::string::npos || credentials->find('\0') != std::string::npos) {
    return std::nullopt;
  }
  return credentials;
}

bool matches_hash(const std::string& password, const std::string& hash) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* result = crypt_rn(password.c_str(), hash.c_str(), scratch.get(), sizeof(crypt_data));
  return result != nullptr && CRYPTO_memcmp(result, hash.c_str(), hash.size()) == 0;
}

}  // namespace

Passwords::Passwords(Loop& loop) : loop_(loop) {
  std::random_device random;
  secret_ = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

void Passwords::check(const Users& users, const Request& request, Done done) {
  const auto credentials = basic_credentials(request.authorization);
  if (!credentials) return done(Login::kRefused);
  const std::string name = credentials->substr(0, credentials->find(':'));

  // An unknown name is hashed like one of the real users, always the same one, so that time tells nothing.
  const auto decoy = static_cast<unsigned char>(sha256(secret_ + name)[0]) % users.size();
  const bool known = users.contains(name);
  const std::string& hash = known ? users.at(name) : std::next(users.begin(), static_cast<long>(decoy))->second;
  std::string key = sha256(fmt::format("{}{:d}{}{}", secret_, known, hash, *credentials));
  if (const auto login = remembered(key)) return done(*login);

  auto peer = std::ranges::find(turns_, request.peer, &Peer::address);
  if (waiting_ >= kMaxWaitingLogins || (peer != turns_.end() && peer->attempts.size() >= kMaxWaitingLoginsOfPeer)) {
    return done(Login::kTooMany);
  }
  if (peer == turns_.end()) peer = turns_.insert(peer, {request.peer, {}});
  peer->attempts.push_back({std::move(key), credentials->substr(name.size() + 1), hash, known, std::move(done)});
  if (++waiting_ == 1) start_hash();
}

std::optional<Login> Passwords::remembered(const std::string& key) const {
  if (accepted_.contains(key)) return Login::kAccepted;
  if (refused_.contains(key)) return Login::kRefused;
  return std::nullopt;
}

void Passwords::start_hash() {
  const Attempt& attempt = turns_.front().attempts.front();
  hasher_ = std::jthread([this, finish = lifetime_.guard([this](bool matches) { finish_hash(matches); }),
                          password = attempt.password, hash = attempt.hash, known = remembered(attempt.key)] {
    const bool matches = known ? known == Login::kAccepted : matches_hash(password, hash);
    loop_.post([finish, matches] { finish(matches); });
  });
}

void Passwords::finish_hash(bool matches) {
  std::deque<Attempt>& attempts = turns_.front().attempts;
  const Attempt attempt = std::move(attempts.front());
  attempts.pop_front();
  if (attempts.empty()) {
    turns_.pop_front();
  } else {
    turns_.splice(turns_.end(), turns_, turns_.begin());
  }

  const bool accepted = matches && attempt.known_user;
  std::set<std::string>& memory = accepted ? accepted_ : refused_;
  if (memory.size() >= kMaxRemembered) memory.erase(memory.begin());
  memory.insert(attempt.key);
  if (--waiting_ > 0) start_hash();
  attempt.done(accepted ? Login::kAccepted : Login::kRefused);
}

}  // namespace gpucanary::http
