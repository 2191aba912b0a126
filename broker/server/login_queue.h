#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/core/message/delivery.h"
#include "broker/server/password.h"

namespace holler::server {

struct Login {
  enum class Outcome : std::uint8_t { kRight, kWrong, kGaveUp };

  core::ClientId client = 0;
  std::string source;  // Its address, or its network.
  std::string user;
  std::string password;
  std::string hash;
  bool is_decoy = false;  // No such user has a password, and `hash` is there to take as long.
  LoginDigest digest{};
  std::chrono::steady_clock::time_point asked;
  Outcome outcome = Outcome::kGaveUp;
};

// Decides which login is hashed next, and when each is answered. It has no clock or thread.
//
// A password that was right once needs no second hash. After a new wrong guess, every login from
// that source waits, right ones too: else the lack of an instant answer would tell a guess wrong.
class LoginQueue {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds kLongestDelay{3};
  static constexpr std::chrono::seconds kLongestWait{8};
  static constexpr std::chrono::minutes kForgiveAfter{10};

  bool admits_at_once(const Login& login, Time now) const;
  void add(Login login);

  // Settles what needs no hash. report() follows if it returns a login.
  std::optional<Login> next_to_hash(Time now);
  void report(Login login, bool right, Time now);

  std::vector<Login> take_answered(Time now);
  Time next_due() const;

 private:
  struct Source {
    std::deque<Login> waiting;
    std::deque<LoginDigest> wrong;  // The latest few. To repeat one tells nothing new.
    Time not_before;
    Time last_failure;
    unsigned failures = 0;
    bool hashing = false;
  };

  bool is_known(const Login& login) const;
  void settle_without_hashing(Source& source, Time now);
  void answer(Login login, Login::Outcome outcome, Time when);
  Time refuse(Source& source, Login login, Time now);

  std::unordered_map<std::string, LoginDigest> right_;  // By user.
  std::unordered_map<std::string, Source> sources_;
  std::multimap<Time, Login> answers_;
};

}  // namespace holler::server
