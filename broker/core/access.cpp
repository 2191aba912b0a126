#include "broker/core/access.h"

#include <algorithm>

#include "broker/core/topic/topic.h"

namespace holler::core {
namespace {

bool any_grant(const std::vector<std::string>& grants,
               bool (*allows)(std::string_view grant, std::string_view), std::string_view text) {
  return std::ranges::any_of(grants, [&](const auto& grant) { return allows(grant, text); });
}

}  // namespace

Rights Rights::all() {
  const std::vector<std::string> everything = {"#", std::string(kRoom)};
  return {everything, everything, everything, /*admin=*/true, 0, 0, /*unlimited=*/true};
}

bool Rights::may_publish(std::string_view topic) const {
  return unlimited || topic.starts_with(kReplyPrefix) || any_grant(publish, matches, topic);
}

bool Rights::may_subscribe(std::string_view pattern) const {
  return unlimited || any_grant(subscribe, covers, pattern);
}

bool Rights::may_use_queue(std::string_view name) const {
  if (unlimited) return true;
  // Queue names are not topics, so # also matches queues that are called `room` or `_x`.
  if (any_grant(queues, words_match, name)) return true;
  return name.ends_with(kDeadSuffix) &&
         any_grant(queues, words_match, name.substr(0, name.size() - kDeadSuffix.size()));
}

bool Rights::may_publish_to_name(std::string_view name) const {
  return unlimited || any_grant(publish, words_match, name);
}

bool Access::has_passwords() const {
  return std::ranges::any_of(users, [](const User& user) { return !user.password_hash.empty(); });
}

Error denial(const User* user, std::string_view action) {
  if (user == nullptr) return {ErrorCode::kDenied, "log in first"};
  std::string text = user->name.empty() ? "log in to " : "the user " + user->name + " may not ";
  return {ErrorCode::kDenied, text.append(action)};
}

}  // namespace holler::core
