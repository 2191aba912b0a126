#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/auth/password.h"
#include "broker/core/message/delivery.h"

namespace holler::auth {

struct LoginAttempt {
  core::ClientId client = 0;  // It has one attempt at a time.
  std::size_t shard = 0;      // Where the result goes.
  std::string source;         // Its address, or its network.
  std::string user;
  std::string password;
  std::string hash;
  // There is no such user with a password, so `hash` is another user's, to make the refusal take as
  // long as for a wrong password.
  bool is_decoy = false;
  LoginDigest digest{};
  bool is_accepted = false;
};

// Decides which logins are hashed next, and when each gets its result. It has no clock or thread.
// No login is refused for having waited, and a new wrong guess delays its source's next hash.
//
// A password that was accepted once needs no second hash, and is admitted at once. That would let
// an attacker tell a wrong guess by the lack of an instant answer, and not wait for it. So once a
// source has guessed at such a user, its logins as that user wait their turn, correct ones too.
// Once it has guessed at a few, all its logins do.
class LoginQueue {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds kLongestDelay{3};
  static constexpr std::chrono::minutes kForgetFailuresAfter{10};

  // True if it is admitted at once. Otherwise take_finished() returns it later.
  bool add(LoginAttempt login, Time now);
  // For a client that sends no more. It may still wait for its answer, but has more likely gone, so
  // the others of its source go first.
  void note_hang_up(core::ClientId client);
  // For a client that has gone. Returns its attempt if that counts as a wrong guess.
  std::optional<LoginAttempt> cancel(core::ClientId client, Time now);

  // Finishes the logins that need no hash. If it returns one, report() must follow. Several may be
  // out at once.
  std::optional<LoginAttempt> next_to_hash(Time now);
  void report(LoginAttempt login, bool is_correct, Time now);

  std::vector<LoginAttempt> take_finished(Time now);
  // When time alone next gives it something to do.
  Time next_due(Time now) const;

 private:
  struct Waiting : LoginAttempt {
    bool is_set_back = false;  // It is in `hung_up`.
    // Its client can tell that it is wrong, since it would have been admitted by now.
    bool is_exposed = false;
  };
  using Attempts = std::list<Waiting>;
  struct Source {
    bool has_waiting() const { return !waiting.empty() || !hung_up.empty(); }
    bool is_idle(Time now) const { return !has_waiting() && hashing.empty() && now >= not_before; }
    bool must_wait_as(const std::string& user) const;

    Attempts waiting;
    Attempts hung_up;
    std::multiset<LoginDigest> hashing;
    std::deque<LoginDigest> wrong_guesses;  // The latest few. Repeating one needs no hash.
    std::set<std::string> guessed_users;    // Since it was last idle.
    Time not_before;
    Time last_failure;
    unsigned failures = 0;
    bool was_last_wrong = false;  // It then gets one hash at a time.
  };

  bool was_accepted_before(const LoginAttempt& login) const;
  bool is_known_wrong(const LoginAttempt& login) const;
  LoginAttempt take(Source& source, Attempts::iterator login);
  void finish_without_hashing(Source& source, Time now);
  static bool may_hash(const Source& source, Time now);
  void admit_same_logins(const LoginAttempt& accepted, Time now);
  // Returns when the failure is to be answered.
  static Time count_failure(Source& source, Time now);
  void accept(LoginAttempt login, Time now);

  struct Accepted {
    std::string hash;
    LoginDigest digest;
  };
  std::unordered_map<std::string, Accepted> accepted_;  // By user.
  std::unordered_map<std::string, Source> sources_;
  std::unordered_map<core::ClientId, Attempts::iterator> waiting_by_client_;
  std::multimap<Time, LoginAttempt> finished_;
};

}  // namespace holler::auth
