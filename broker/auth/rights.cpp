#include "broker/auth/rights.h"

#include <fmt/format.h>

#include <optional>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"

namespace holler::auth {

using core::denial;
using core::Refusal;
using core::User;

Refusal permit_publish(const User* user, std::string_view topic) {
  if (user != nullptr && user->rights.may_publish(topic)) return std::nullopt;
  return denial(user, "publish to " + core::quote(topic));
}

Refusal permit_reply_topic(const User* user, std::string_view topic) {
  if (user != nullptr && user->rights.may_publish(topic)) return std::nullopt;
  return denial(user, "have replies published to " + core::quote(topic));
}

Refusal permit_subscribe(const User* user, std::string_view pattern) {
  if (user != nullptr && user->rights.may_subscribe(pattern)) return std::nullopt;
  return denial(user, fmt::format("subscribe to {}{}", core::has_wildcard(pattern) ? "all of " : "",
                                  core::quote(pattern)));
}

Refusal permit_presence(const User* user, std::string_view topic) {
  if (user != nullptr && user->rights.may_see_presence(topic)) return std::nullopt;
  return denial(user, "see who is subscribed to " + core::quote(topic));
}

Refusal permit_admin(const User* user, std::string_view action) {
  if (user != nullptr && user->rights.admin) return std::nullopt;
  return denial(user, fmt::format("{}, which is for admins", action));
}

Refusal permit_monitor(const User* user, std::string_view action) {
  if (user != nullptr && user->rights.may_monitor()) return std::nullopt;
  return denial(user, fmt::format("{}, which is for admins and monitors", action));
}

core::Refusal permit_namespace(const core::User* user, const core::Namespace& wanted) {
  if (user != nullptr && user->belongs_to(wanted)) return std::nullopt;
  return core::denial(user, "use the namespace " + core::quote(wanted.name));
}

Refusal require_login(const User* user) { return user != nullptr ? Refusal() : denial(user, {}); }

}  // namespace holler::auth
