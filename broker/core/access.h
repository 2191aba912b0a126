#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"

namespace holler::core {

constexpr std::size_t kMaxUserNameSize = 64;
constexpr std::size_t kMaxPasswordSize = 256;

// What is not granted is denied. The patterns must have passed check_pattern.
struct Rights {
  std::vector<std::string> publish;
  std::vector<std::string> subscribe;
  std::vector<std::string> queues;
  bool admin = false;
  std::size_t max_connections = 0;  // 0 is no cap. Both count across all of a user's connections.
  std::size_t max_subscriptions = 0;
  bool unlimited = false;  // As on a broker with no users.

  static Rights all();

  // Anyone may publish to a reply topic, because only those who got the request know it.
  bool may_publish(std::string_view topic) const;
  // Whether one grant covers every topic that the pattern matches.
  bool may_subscribe(std::string_view pattern) const;
  // The right to use a queue includes its dead-letter queue.
  bool may_use_queue(std::string_view name) const;
  // Whether a grant to publish matches the name of a queue or exchange, or a key that is no topic.
  bool may_publish_to_name(std::string_view name) const;
  bool may_send_to(std::string_view name) const {
    return may_publish_to_name(name) || may_use_queue(name);
  }
};

struct User {
  std::string name;           // Empty for the anonymous user.
  std::string password_hash;  // Empty if only a certificate logs in.
  Rights rights;
};

// `user` is null for a client that has not been admitted.
Error denial(const User* user, std::string_view action);

// With neither users nor anonymous rights, everyone may do everything.
struct Access {
  bool has_passwords() const;

  std::vector<User> users;
  std::optional<Rights> anonymous;
};

}  // namespace holler::core
