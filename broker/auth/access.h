#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/auth/tokens/token.h"
#include "broker/core/access.h"
#include "broker/core/namespaces.h"

namespace holler::auth {

// Who may do what, and where. If nobody can log in and there is no anonymous user, everyone may do
// everything.
struct Access {
  bool has_logins() const { return !users.empty() || takes_tokens(); }
  bool takes_tokens() const { return !tokens.keys.empty(); }
  bool has_passwords() const;
  // Passwords, secrets or tokens: whoever overhears one can log in with it.
  bool has_credentials_to_protect() const;

  std::vector<core::User> users;  // With the grants of their roles, and their names filled in.
  std::optional<core::User> anonymous;
  std::map<std::string, core::Rights, std::less<>> roles;
  TokenSettings tokens;
  std::vector<core::NamespaceSettings> namespaces;
};

}  // namespace holler::auth
