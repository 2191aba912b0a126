#include "broker/core/access.h"

#include <algorithm>

#include "broker/core/topic/topic.h"

namespace holler::core {
namespace {

bool any_matches(const std::vector<std::string>& grants, std::string_view topic) {
  return std::ranges::any_of(grants, [&](const auto& grant) { return matches(grant, topic); });
}

}  // namespace

Rights Rights::all() {
  const std::vector<std::string> everything = {"#", std::string(kRoom)};
  return {everything, everything, everything, /*admin=*/true, 0, 0, /*unlimited=*/true};
}

bool Rights::may_publish(std::string_view topic) const {
  return unlimited || topic.starts_with(kReplyPrefix) || any_matches(publish, topic);
}

bool Rights::may_subscribe(std::string_view pattern) const {
  return unlimited ||
         std::ranges::any_of(subscribe, [&](const auto& grant) { return covers(grant, pattern); });
}

bool Rights::may_use_queue(std::string_view name) const {
  if (unlimited) return true;
  // Names are not topics: # has the queues that are called `room` or `_x` too.
  const auto granted = [this](std::string_view each) {
    return std::ranges::any_of(queues, [&](const auto& grant) { return words_match(grant, each); });
  };
  return granted(name) ||
         (name.ends_with(kDeadSuffix) && granted(name.substr(0, name.size() - kDeadSuffix.size())));
}

bool Rights::may_publish_to_name(std::string_view name) const {
  return unlimited ||
         std::ranges::any_of(publish, [&](const auto& grant) { return words_match(grant, name); });
}

Error denial(const User* user, std::string_view action) {
  if (user == nullptr) return {ErrorCode::kDenied, "log in first"};
  std::string text = user->name.empty() ? "log in to " : "the user " + user->name + " may not ";
  return {ErrorCode::kDenied, text.append(action)};
}

}  // namespace holler::core
