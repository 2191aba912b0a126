#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/auth/password.h"
#include "broker/core/message/delivery.h"

namespace holler::auth {

struct LoginAttempt {
  enum class Outcome : std::uint8_t { kAccepted, kRejected, kTimedOut };

  core::ClientId client = 0;
  std::size_t shard = 0;  // Where the result goes.
  std::string source;     // Its address, or its network.
  std::string user;
  std::string password;
  std::string hash;
  // There is no such user with a password, so `hash` is another user's, to make the refusal take as
  // long as for a wrong password.
  bool is_decoy = false;
  LoginDigest digest{};
  std::chrono::steady_clock::time_point started;
  Outcome outcome = Outcome::kTimedOut;
};

// Decides which login is hashed next, and when each gets its result. It has no clock or thread.
//
// A password that was accepted once needs no second hash. After a new wrong guess, every login from
// that source is delayed, correct ones too. Otherwise an attacker could tell a wrong guess by the
// lack of an instant answer, and need not wait for it.
class LoginQueue {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds kLongestDelay{3};
  static constexpr std::chrono::seconds kLongestWait{8};
  static constexpr std::chrono::minutes kForgetFailuresAfter{10};

  bool admits_at_once(const LoginAttempt& login, Time now) const;
  void add(LoginAttempt login);

  // Finishes the logins that need no hash. If it returns one, report() must follow.
  std::optional<LoginAttempt> next_to_hash(Time now);
  void report(LoginAttempt login, bool is_correct, Time now);

  std::vector<LoginAttempt> take_finished(Time now);
  Time next_due() const;

 private:
  struct Source {
    std::deque<LoginAttempt> waiting;
    std::deque<LoginDigest> wrong_guesses;  // The latest few. Repeating one needs no hash.
    Time not_before;
    Time last_failure;
    unsigned failures = 0;
    bool is_hashing = false;
  };

  bool was_accepted_before(const LoginAttempt& login) const;
  void finish_without_hashing(Source& source, Time now);
  void finish(LoginAttempt login, LoginAttempt::Outcome outcome, Time when);
  Time refuse(Source& source, LoginAttempt login, Time now);

  std::unordered_map<std::string, LoginDigest> accepted_;  // By user.
  std::unordered_map<std::string, Source> sources_;
  std::multimap<Time, LoginAttempt> finished_;
};

}  // namespace holler::auth
