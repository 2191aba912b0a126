#include "broker/server/permissions.h"

#include <fmt/format.h>

#include <variant>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"

namespace holler::server {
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
    return user != nullptr && name.starts_with(engine::kReservedPrefix) ? Refusal() : use(name);
  }
  Refusal use_exchange(const std::string& name) const {
    if (user != nullptr && user->rights.may_use_queue(name)) return std::nullopt;
    return denial(user, "use the exchange " + core::quote(name));
  }
  Refusal send_to(const std::string& name) const {
    if (user != nullptr &&
        (user->rights.may_send_to(name) || name.starts_with(engine::kReservedPrefix))) {
      return std::nullopt;
    }
    return denial(user, "send to " + core::quote(name));
  }
  Refusal read(const std::string& pattern) const {
    const Refusal malformed = core::check_pattern(pattern);
    return malformed ? malformed : permit_subscribe(user, pattern);
  }

  Refusal operator()(const engine::Declare& order) const {
    const Refusal refusal = use(order.name);
    return refusal ? refusal : read(order.pattern);
  }
  Refusal operator()(const engine::Unbind& order) const {
    if (user != nullptr && user->rights.admin) return std::nullopt;
    if (auto refusal = use(order.name)) return refusal;
    const Refusal malformed = core::check_stored_pattern(order.pattern);
    return malformed ? malformed : permit_subscribe(user, order.pattern);
  }
  Refusal operator()(const engine::Consume& order) const { return use_or_own(order.name); }
  Refusal operator()(const engine::Cancel& order) const { return use_or_own(order.name); }
  Refusal operator()(const engine::Peek& order) const { return use(order.name); }
  Refusal operator()(const engine::Redrive& order) const {
    return user != nullptr && user->rights.admin ? std::nullopt : use(order.name);
  }
  Refusal operator()(const engine::StartReplay& order) const { return read(order.pattern); }
  Refusal operator()(const engine::ListQueues&) const { return permit_listing(user); }

  Refusal operator()(const engine::Drop&) const { return permit_admin(user, "drop a queue"); }
  Refusal operator()(const engine::Purge& order) const {
    return order.heeds_owner ? permit_listing(user) : permit_admin(user, "purge a queue");
  }
  Refusal operator()(const engine::Keep&) const {
    return permit_admin(user, "change what is kept");
  }
  Refusal operator()(const engine::Forget&) const { return (*this)(engine::Keep()); }
  Refusal operator()(const engine::ReadBackup&) const {
    return permit_admin(user, "take a backup");
  }

  // The engine checks each queue that a message reaches, and who may delete one.
  Refusal operator()(const engine::Send& order) const {
    for (const engine::Send::Letter& letter : order.letters) {
      if (letter.content.reply.empty()) continue;
      if (auto refusal = permit_reply_topic(user, letter.content.reply)) return refusal;
    }
    return permit_listing(user);
  }
  Refusal operator()(const engine::DeleteQueue&) const { return permit_listing(user); }
  Refusal operator()(const engine::Get& order) const { return use_or_own(order.name); }
  Refusal operator()(const engine::DeclareQueue& order) const {
    if (order.passive) return send_to(order.name);
    const engine::QueueTraits& traits = order.traits;
    if (traits.dead_letter_exchange == "" && traits.dead_letter_key) {
      if (auto refusal = send_to(*traits.dead_letter_key)) return refusal;
    }
    // A queue that rejects a message keeps it from all the others, which no mere reader may do.
    const bool rejects =
        traits.overflow && traits.overflow != engine::QueueTraits::Overflow::kDropHead;
    const bool has_a_right =
        user != nullptr && !(user->rights.publish.empty() && user->rights.subscribe.empty() &&
                             user->rights.queues.empty());
    return traits.exclusive && !rejects && has_a_right ? use_or_own(order.name) : use(order.name);
  }
  Refusal operator()(const engine::DeclareExchange& order) const {
    // The broker's own can only be compared with.
    const bool looks = order.passive || order.name.starts_with(engine::kReservedPrefix);
    return looks ? send_to(order.name) : use_exchange(order.name);
  }
  Refusal operator()(const engine::DeleteExchange& order) const { return use_exchange(order.name); }
  Refusal operator()(const engine::Bind& order) const {
    if (auto refusal =
            order.to_exchange ? use_exchange(order.destination) : use_or_own(order.destination)) {
      return refusal;
    }
    return order.source == core::kTopicExchange ? permit_subscribe(user, order.key)
                                                : use_exchange(order.source);
  }

  // The router has checked a publish. The others concern only what the client already has.
  template <class Order>
    requires(kIsOneOf<Order, engine::Publish, engine::Settle, engine::Barrier, engine::Refused,
                      engine::Restrict, engine::ContinueReplay, engine::StopReplay, engine::Drained,
                      engine::Paused, engine::Leave, engine::SettleMany, engine::SetPrefetch,
                      engine::CloseChannel, engine::Relay, engine::Abandon>)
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

Refusal permit(const User* user, const engine::Order& order) {
  return std::visit(OrderPermits{user}, order);
}

Refusal permit_again(const User& user, const engine::Order& order) {
  const auto* publish = std::get_if<engine::Publish>(&order);
  if (publish == nullptr) return permit(&user, order);
  const core::OwnedMessage& content = publish->content;
  if (auto refusal = permit_publish(&user, content.topic)) return refusal;
  return content.reply.empty() ? Refusal() : permit_reply_topic(&user, content.reply);
}

engine::Results visible_part(const core::Rights& rights, engine::Results results) {
  const auto hidden = [&](const std::string& pattern) { return !rights.may_subscribe(pattern); };
  std::erase_if(results.queues, [&](const auto& each) { return !rights.may_use_queue(each.name); });
  for (engine::QueueSummary& each : results.queues) std::erase_if(each.patterns, hidden);
  std::erase_if(results.rules, [&](const auto& rule) { return hidden(rule.pattern); });
  return results;
}

}  // namespace holler::server
