#include "broker/core/access.h"

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"

namespace holler::core {
namespace {

bool any_grant(const std::vector<std::string>& grants,
               bool (*allows)(std::string_view grant, std::string_view), std::string_view text) {
  return std::ranges::any_of(grants, [&](const auto& grant) { return allows(grant, text); });
}

// Queue names are not topics, so # also matches queues that are called `room` or `_x`.
bool any_names_queue(const std::vector<std::string>& patterns, std::string_view name) {
  if (any_grant(patterns, words_match, name)) return true;
  return name.ends_with(kDeadSuffix) &&
         any_grant(patterns, words_match, name.substr(0, name.size() - kDeadSuffix.size()));
}

// No two names give the same word, and none gives a wildcard or a word that means something to the
// broker: `jobs.dead` has the dead letters of `jobs`.
std::string as_one_word(std::string_view name) {
  constexpr std::string_view kHexDigits = "0123456789ABCDEF";
  const bool is_reserved =
      name.starts_with('_') || name == kRoom || name == kDeadSuffix.substr(1) || name == "amq";
  std::string word;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::string_view(".*#%> ").find(c) != std::string_view::npos ||
        (is_reserved && word.empty())) {
      word += {'%', kHexDigits[byte / 16], kHexDigits[byte % 16]};
    } else {
      word += c;
    }
  }
  return word;
}

}  // namespace

Refusal check_grant(std::string_view pattern) {
  if (auto refusal = check_pattern(pattern)) return refusal;
  for (std::size_t at = pattern.find('{'); at != std::string_view::npos;
       at = pattern.find('{', at + 1)) {
    if (pattern.substr(at).starts_with(kUserPlaceholder)) continue;
    return Error{
        ErrorCode::kBadTopic,
        quote(pattern) + " has a { that does not start {user}, which is the only placeholder"};
  }
  return std::nullopt;
}

Rights Rights::all() {
  const std::vector<std::string> everything = {"#", std::string(kRoom)};
  return {.publish = everything,
          .subscribe = everything,
          .queues = everything,
          .admin = true,
          .unlimited = true,
          .presence = everything};
}

void Rights::add(const Rights& role) {
  for (const auto& [name, list] : kPatternLists) {
    (this->*list).insert((this->*list).end(), (role.*list).begin(), (role.*list).end());
  }
  admin |= role.admin;
  monitor |= role.monitor;
  if (max_connections == 0) max_connections = role.max_connections;
  if (max_subscriptions == 0) max_subscriptions = role.max_subscriptions;
}

void Rights::fill_in(std::string_view user_name) {
  const std::string word = as_one_word(user_name);
  for (const auto& [name, list] : kPatternLists) {
    for (std::string& pattern : this->*list) {
      for (std::size_t at = pattern.find(kUserPlaceholder); at != std::string::npos;
           at = pattern.find(kUserPlaceholder, at + word.size())) {
        pattern.replace(at, kUserPlaceholder.size(), word);
      }
    }
  }
}

bool Rights::denies(std::string_view topic) const { return any_grant(deny, matches, topic); }

bool Rights::may_publish(std::string_view topic) const {
  return unlimited || topic.starts_with(kReplyPrefix) ||
         (any_grant(publish, matches, topic) && !denies(topic));
}

bool Rights::may_subscribe(std::string_view pattern) const {
  return unlimited || (any_grant(subscribe, covers, pattern) && !any_grant(deny, covers, pattern));
}

bool Rights::may_bind(std::string_view pattern) const {
  return may_subscribe(pattern) && !any_grant(deny, overlap, pattern);
}

bool Rights::denies_name(std::string_view name) const { return any_names_queue(deny, name); }

bool Rights::may_use_queue(std::string_view name) const {
  return unlimited || (any_names_queue(queues, name) && !denies_name(name));
}

bool Rights::may_manage_queue(std::string_view name) const {
  return admin || (any_names_queue(manage, name) && !denies_name(name));
}

bool Rights::may_manage_history(std::string_view pattern) const {
  return admin || (any_grant(manage, covers, pattern) && !any_grant(deny, overlap, pattern));
}

bool Rights::may_publish_to_name(std::string_view name) const {
  return unlimited || (any_grant(publish, words_match, name) && !denies_name(name));
}

bool Rights::may_see_presence(std::string_view topic) const {
  return admin || (any_grant(presence, matches, topic) && !denies(topic));
}

bool User::belongs_to(const Namespace& wanted) const {
  if (rights.unlimited) return true;
  return wanted.is_declared && std::ranges::any_of(namespaces, [&](const std::string& each) {
           return each == wanted.name || each == kEveryNamespace;
         });
}

bool User::belongs_to_all(NamespaceTable& table) const {
  return rights.unlimited || std::ranges::count(namespaces, kEveryNamespace) > 0 ||
         std::ranges::all_of(table.all(), [this](const auto* each) { return belongs_to(*each); });
}

Error denial(const User* user, std::string_view action) {
  if (user == nullptr) return {ErrorCode::kDenied, "log in first"};
  std::string text = user->name.empty() ? "log in to " : "the user " + user->name + " may not ";
  return {ErrorCode::kDenied, text.append(action)};
}

}  // namespace holler::core
