#include "broker/runtime/permits.h"

#include <fmt/core.h>

#include <variant>

#include "broker/core/text.h"
#include "broker/core/topic.h"

namespace holler::runtime {
namespace {

using core::Refusal;
using core::User;

core::Error denial(const User* user, std::string_view action) {
  if (user == nullptr) return {core::ErrorCode::kDenied, "log in first"};
  return {core::ErrorCode::kDenied,
          user->name.empty() ? fmt::format("log in to {}", action)
                             : fmt::format("the user {} may not {}", user->name, action)};
}

template <class T, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);

// No overload takes every order, so that a new one cannot be forgotten.
struct OrderPermits {
  const User* user;

  Refusal use(const std::string& name) const {
    if (user != nullptr && user->rights.may_use_queue(name)) return std::nullopt;
    return denial(user, "use the queue " + core::quote(name));
  }
  Refusal read(const std::string& pattern) const {
    const Refusal malformed = core::check_pattern(pattern);
    return malformed ? malformed : permit_subscribe(user, pattern);
  }

  Refusal operator()(const queue::Declare& order) const {
    const Refusal refusal = use(order.name);
    return refusal ? refusal : read(order.pattern);
  }
  Refusal operator()(const queue::Unbind& order) const {
    if (user != nullptr && user->rights.admin) return std::nullopt;
    const Refusal refusal = use(order.name);
    return refusal ? refusal : read(order.pattern);
  }
  Refusal operator()(const queue::Consume& order) const { return use(order.name); }
  Refusal operator()(const queue::Cancel& order) const { return use(order.name); }
  Refusal operator()(const queue::Peek& order) const { return use(order.name); }
  Refusal operator()(const queue::Redrive& order) const {
    return user != nullptr && user->rights.admin ? std::nullopt : use(order.name);
  }
  Refusal operator()(const queue::StartReplay& order) const { return read(order.pattern); }
  Refusal operator()(const queue::ListQueues&) const { return permit_listing(user); }

  Refusal operator()(const queue::Drop&) const { return permit_admin(user, "drop a queue"); }
  Refusal operator()(const queue::Purge&) const { return permit_admin(user, "purge a queue"); }
  Refusal operator()(const queue::Keep&) const { return permit_admin(user, "change what is kept"); }
  Refusal operator()(const queue::Forget&) const { return (*this)(queue::Keep()); }
  Refusal operator()(const queue::ReadBackup&) const { return permit_admin(user, "take a backup"); }

  // The router has checked a publish. The others concern only what the client already has.
  template <class Order>
    requires(kIsOneOf<Order, queue::Publish, queue::Settle, queue::Barrier, queue::Refused,
                      queue::Restrict, queue::ContinueReplay, queue::StopReplay, queue::Drained,
                      queue::Paused, queue::Leave>)
  Refusal operator()(const Order&) const {
    return std::nullopt;
  }
};

}  // namespace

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

Refusal permit_admin(const User* user, std::string_view action) {
  if (user != nullptr && user->rights.admin) return std::nullopt;
  return denial(user, fmt::format("{}, which is for admins", action));
}

Refusal permit_listing(const User* user) { return user != nullptr ? Refusal() : denial(user, {}); }

Refusal permit(const User* user, const queue::Order& order) {
  return std::visit(OrderPermits{user}, order);
}

queue::Findings visible_part(const core::Rights& rights, queue::Findings findings) {
  const auto hidden = [&](const std::string& pattern) { return !rights.may_subscribe(pattern); };
  std::erase_if(findings.queues,
                [&](const auto& each) { return !rights.may_use_queue(each.name); });
  for (queue::QueueSummary& each : findings.queues) std::erase_if(each.patterns, hidden);
  std::erase_if(findings.rules, [&](const auto& rule) { return hidden(rule.pattern); });
  return findings;
}

}  // namespace holler::runtime
