#include "broker/auth/access.h"

#include <algorithm>

namespace holler::auth {

bool Access::has_passwords() const {
  return std::ranges::any_of(users, [](const auto& user) { return !user.password_hash.empty(); });
}

bool Access::has_credentials_to_protect() const {
  return has_passwords() || takes_tokens() ||
         std::ranges::any_of(users, [](const auto& user) { return !user.secret_hash.empty(); });
}

}  // namespace holler::auth
