#pragma once

#include <string_view>
#include <vector>

#include "broker/core/access.h"
#include "broker/core/error.h"
#include "broker/core/namespaces.h"
#include "broker/server/settings.h"

namespace holler::server {

class Client;

// Decides which namespace a client may enter, and counts each namespace's connections. A client
// that is counted has a *place*. One without a place is still in a namespace that its user belongs
// to, so that nothing which it does can reach another.
class NamespaceAdmission {
 public:
  NamespaceAdmission(core::NamespaceTable& table, const Settings& settings)
      : table_(table), settings_(settings) {}

  // Sets `found` to the user's namespace of that name, or with an empty name to its first. A broker
  // with no users makes one that does not exist.
  core::Refusal find(const core::User& user, std::string_view name, core::Namespace*& found);
  std::vector<const core::Namespace*> list(const core::User& user) const;

  // Moves the client there, and gives it a place. A refusal changes nothing. One that only watches
  // goes without a place if there is none.
  static core::Refusal place(Client& client, core::Namespace& wanted, bool only_watches = false);
  static void move_without_place(Client& client, const core::Namespace& wanted);
  static void release_place(Client& client);

 private:
  core::NamespaceTable& table_;
  const Settings& settings_;
};

}  // namespace holler::server
