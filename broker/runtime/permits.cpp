#include "broker/runtime/permits.h"

#include <fmt/format.h>

#include <variant>

#include "broker/core/text.h"
#include "broker/core/topic.h"

namespace holler::runtime {
namespace {

using core::denial;
using core::Refusal;
using core::User;

template <class T, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);

// No overload takes every order, so that a new one cannot be forgotten.
struct OrderPermits {
  const User* user;

  Refusal use(const std::string& name) const {
    if (user != nullptr && user->rights.may_use_queue(name)) return std::nullopt;
    return denial(user, "use the queue " + core::quote(name));
  }
  // The engine knows whose a server-named queue is.
  Refusal use_or_own(const std::string& name) const {
    return user != nullptr && name.starts_with(queue::kReservedPrefix) ? Refusal() : use(name);
  }
  Refusal use_exchange(const std::string& name) const {
    if (user != nullptr && user->rights.may_use_queue(name)) return std::nullopt;
    return denial(user, "use the exchange " + core::quote(name));
  }
  Refusal send_to(const std::string& name) const {
    if (user != nullptr &&
        (user->rights.may_send_to(name) || name.starts_with(queue::kReservedPrefix))) {
      return std::nullopt;
    }
    return denial(user, "send to " + core::quote(name));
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
    if (auto refusal = use(order.name)) return refusal;
    const Refusal malformed = core::check_stored_pattern(order.pattern);
    return malformed ? malformed : permit_subscribe(user, order.pattern);
  }
  Refusal operator()(const queue::Consume& order) const { return use_or_own(order.name); }
  Refusal operator()(const queue::Cancel& order) const { return use_or_own(order.name); }
  Refusal operator()(const queue::Peek& order) const { return use(order.name); }
  Refusal operator()(const queue::Redrive& order) const {
    return user != nullptr && user->rights.admin ? std::nullopt : use(order.name);
  }
  Refusal operator()(const queue::StartReplay& order) const { return read(order.pattern); }
  Refusal operator()(const queue::ListQueues&) const { return permit_listing(user); }

  Refusal operator()(const queue::Drop&) const { return permit_admin(user, "drop a queue"); }
  Refusal operator()(const queue::Purge& order) const {
    return order.heeds_owner ? permit_listing(user) : permit_admin(user, "purge a queue");
  }
  Refusal operator()(const queue::Keep&) const { return permit_admin(user, "change what is kept"); }
  Refusal operator()(const queue::Forget&) const { return (*this)(queue::Keep()); }
  Refusal operator()(const queue::ReadBackup&) const { return permit_admin(user, "take a backup"); }

  // The engine checks each queue that a message reaches, and who may delete one.
  Refusal operator()(const queue::Send& order) const {
    for (const queue::Send::Letter& letter : order.letters) {
      if (letter.content.reply.empty()) continue;
      if (auto refusal = permit_reply_topic(user, letter.content.reply)) return refusal;
    }
    return permit_listing(user);
  }
  Refusal operator()(const queue::DeleteQueue&) const { return permit_listing(user); }
  Refusal operator()(const queue::Get& order) const { return use_or_own(order.name); }
  Refusal operator()(const queue::DeclareQueue& order) const {
    if (order.passive) return send_to(order.name);
    const queue::QueueTraits& traits = order.traits;
    if (traits.dead_letter_exchange == "" && traits.dead_letter_key) {
      if (auto refusal = send_to(*traits.dead_letter_key)) return refusal;
    }
    // A queue that rejects a message keeps it from all the others, which no mere reader may do.
    const bool rejects =
        traits.overflow && traits.overflow != queue::QueueTraits::Overflow::kDropHead;
    const bool has_a_right =
        user != nullptr && !(user->rights.publish.empty() && user->rights.subscribe.empty() &&
                             user->rights.queues.empty());
    return traits.exclusive && !rejects && has_a_right ? use_or_own(order.name) : use(order.name);
  }
  Refusal operator()(const queue::DeclareExchange& order) const {
    // The broker's own can only be compared with.
    const bool looks = order.passive || order.name.starts_with(queue::kReservedPrefix);
    return looks ? send_to(order.name) : use_exchange(order.name);
  }
  Refusal operator()(const queue::DeleteExchange& order) const { return use_exchange(order.name); }
  Refusal operator()(const queue::Bind& order) const {
    if (auto refusal =
            order.to_exchange ? use_exchange(order.destination) : use_or_own(order.destination)) {
      return refusal;
    }
    return order.source == queue::kTopicExchange ? permit_subscribe(user, order.key)
                                                 : use_exchange(order.source);
  }

  // The router has checked a publish. The others concern only what the client already has.
  template <class Order>
    requires(kIsOneOf<Order, queue::Publish, queue::Settle, queue::Barrier, queue::Refused,
                      queue::Restrict, queue::ContinueReplay, queue::StopReplay, queue::Drained,
                      queue::Paused, queue::Leave, queue::SettleMany, queue::SetPrefetch,
                      queue::CloseChannel, queue::Relay, queue::Abandon>)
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

Refusal permit_again(const User& user, const queue::Order& order) {
  const auto* publish = std::get_if<queue::Publish>(&order);
  if (publish == nullptr) return permit(&user, order);
  const queue::Content& content = publish->content;
  if (auto refusal = permit_publish(&user, content.topic)) return refusal;
  return content.reply.empty() ? Refusal() : permit_reply_topic(&user, content.reply);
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
