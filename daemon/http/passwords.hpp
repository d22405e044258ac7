#pragma once

#include <deque>
#include <list>
#include <optional>
#include <set>
#include <thread>

#include "daemon/http/web_config.hpp"
#include "daemon/process/lifetime.hpp"
#include "daemon/process/loop.hpp"

namespace gpucanary::http {

enum class Login : std::uint8_t { kAccepted, kRefused, kTooMany };

/// Checks basic authentication. Hashes run off the loop, one at a time, and client addresses take turns, so a flood of
/// wrong passwords costs one core at most and delays another client's first login by one hash.
class Passwords {
 public:
  using Done = std::function<void(Login)>;

  explicit Passwords(Loop& loop);
  /// `users` is not empty. Calls `done` at once or later, on the loop.
  void check(const Users& users, const Request& request, Done done);

 private:
  struct Attempt {
    std::string key;
    std::string password;
    std::string hash;
    bool known_user = false;
    Done done;
  };
  struct Peer {
    std::string address;
    std::deque<Attempt> attempts;
  };

  std::optional<Login> remembered(const std::string& key) const;
  void start_hash();
  void finish_hash(bool matches);

  Loop& loop_;
  std::string secret_;
  /// Apart, so that wrong passwords never push out a right one.
  std::set<std::string> accepted_;
  std::set<std::string> refused_;
  /// The first attempt of the first peer is being hashed.
  std::list<Peer> turns_;
  std::size_t waiting_ = 0;
  Lifetime lifetime_;
  std::jthread hasher_;
};

}  // namespace gpucanary::http
