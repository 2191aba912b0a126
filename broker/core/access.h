#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/namespaces.h"

namespace holler::core {

constexpr std::size_t kMaxUserNameSize = 64;
constexpr std::size_t kMaxPasswordSize = 256;

// In a grant, it stands for the user's name, as one word.
constexpr std::string_view kUserPlaceholder = "{user}";

// As check_pattern, and it refuses a misspelt placeholder, which all users would share as a topic.
Refusal check_grant(std::string_view pattern);

// What is not granted is denied. The patterns must have passed check_grant.
struct Rights {
  std::vector<std::string> publish;
  std::vector<std::string> subscribe;
  std::vector<std::string> queues;
  bool admin = false;
  std::size_t max_connections = 0;  // 0 is no cap. Both count across all of a user's connections.
  std::size_t max_subscriptions = 0;
  bool unlimited = false;  // As on a broker with no users.
  std::vector<std::string> manage;
  std::vector<std::string> deny;  // These win over all the lists of grants.
  bool monitor = false;
  std::vector<std::string> presence;

  static Rights all();

  // Adds the grants and denials of a role. Its caps apply where there is none yet.
  void add(const Rights& role);
  // Replaces each kUserPlaceholder.
  void fill_in(std::string_view user_name);

  // Anyone may publish to a reply topic, because only those who got the request know it.
  bool may_publish(std::string_view topic) const;
  // Whether one grant covers every topic that the pattern matches, and no denial does. The
  // subscriber must still not get the messages of a topic for which denies() is true.
  bool may_subscribe(std::string_view pattern) const;
  bool denies(std::string_view topic) const;
  // The same for the name of a queue, or a routing key that is no topic.
  bool denies_name(std::string_view name) const;
  // As may_subscribe(), but it must match no denied topic, because a queue cannot leave those out.
  bool may_bind(std::string_view pattern) const;
  // The right to use a queue includes its dead-letter queue, and so does the right to manage it.
  bool may_use_queue(std::string_view name) const;
  bool may_manage_queue(std::string_view name) const;
  bool may_manage_history(std::string_view pattern) const;
  // Whether a grant to publish matches the name of a queue or exchange, or a key that is no topic.
  bool may_publish_to_name(std::string_view name) const;
  bool may_send_to(std::string_view name) const {
    return may_publish_to_name(name) || may_use_queue(name);
  }
  // To learn who is subscribed to it.
  bool may_see_presence(std::string_view topic) const;
  // Statistics and complete listings, none of which shows a payload.
  bool may_monitor() const { return admin || monitor; }

  bool operator==(const Rights&) const = default;
};

struct PatternList {
  const char* name;  // In the file, in tokens and in JSON.
  std::vector<std::string> Rights::* patterns;
};

inline constexpr auto kPatternLists = std::array{
    PatternList{"publish", &Rights::publish},   PatternList{"subscribe", &Rights::subscribe},
    PatternList{"queues", &Rights::queues},     PatternList{"manage", &Rights::manage},
    PatternList{"presence", &Rights::presence}, PatternList{"deny", &Rights::deny}};

struct User {
  std::string name;           // Empty for the anonymous user.
  std::string password_hash;  // Empty if it has no password.
  Rights rights;              // The same in each of its namespaces.
  // Where it may go. It starts in the first.
  std::vector<std::string> namespaces{std::string(kRootNamespaceName)};
  std::string secret_hash;  // Empty if it has no secret.
  // Its rights come from a token, so they cannot be looked up by its name.
  bool is_from_token = false;

  bool belongs_to(const Namespace& wanted) const;
  // Without kEveryNamespace, this is false as long as the store has one that the file has lost.
  bool belongs_to_all(NamespaceTable& table) const;
};

// `user` is null for a client that has not been admitted.
Error denial(const User* user, std::string_view action);

}  // namespace holler::core
