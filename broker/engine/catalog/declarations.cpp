#include "broker/engine/catalog/declarations.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <tuple>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/exchanges/routing.h"

namespace holler::engine {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

// Each setting, and whether it agrees.
using Comparison = std::initializer_list<std::pair<std::string_view, bool>>;

Refusal first_difference(std::string_view what, std::string_view name, Comparison settings) {
  for (const auto& [setting, agrees] : settings) {
    if (agrees) continue;
    return Error{ErrorCode::kConflict,
                 fmt::format("inequivalent arg '{}' for the {} {}; declare it as it is, or delete "
                             "it first",
                             setting, what, core::quote(name))};
  }
  return std::nullopt;
}

Refusal compare(const Queue& queue, const QueueTraits& asked) {
  const QueueTraits& has = queue.traits();
  // Whoever declares a queue that another protocol made gets at least what it asks for.
  const auto agrees = [&]<class T>(
                          std::optional<T> QueueTraits::* trait,
                          const std::type_identity_t<std::optional<T>>& alike = std::nullopt) {
    return queue.plain ? asked.*trait == has.*trait : !(asked.*trait) || asked.*trait == alike;
  };
  const Policy& policy = queue.policy;
  const bool durable = queue.lifetime == Lifetime::kDurable;
  const bool refuses = asked.overflow == QueueTraits::Overflow::kReject;
  const auto ttl = policy.ttl != Duration(0) ? std::optional(policy.ttl) : std::nullopt;
  const auto max = policy.max != 0 && refuses ? std::optional(policy.max) : std::nullopt;
  return first_difference(
      "queue", queue.name,
      {{"durable", queue.plain ? asked.durable == has.durable : !asked.durable || durable},
       {"auto_delete", asked.auto_delete == has.auto_delete},
       {"x-message-ttl", agrees(&QueueTraits::message_ttl, ttl)},
       {"x-expires", agrees(&QueueTraits::expires)},
       {"x-max-length", agrees(&QueueTraits::max_length, max)},
       {"x-max-length-bytes", agrees(&QueueTraits::max_bytes)},
       {"x-overflow", agrees(&QueueTraits::overflow, QueueTraits::Overflow::kReject)},
       {"x-dead-letter-exchange", agrees(&QueueTraits::dead_letter_exchange)},
       {"x-dead-letter-routing-key", agrees(&QueueTraits::dead_letter_key)},
       {"x-max-priority", agrees(&QueueTraits::max_priority,
                                 asked.max_priority <= 9U ? asked.max_priority : std::nullopt)},
       {"x-delivery-limit",
        agrees(&QueueTraits::delivery_limit, std::uint64_t{policy.attempts} - 1)},
       {"x-delivery-limit", asked.unlimited_deliveries == has.unlimited_deliveries},
       {"x-dead-letter-strategy", asked.at_least_once == has.at_least_once},
       {"arguments", !queue.plain || words_of(asked) == words_of(has)}});
}

Error reserved(std::string_view name) {
  return {ErrorCode::kDenied,
          name.empty() ? "the default exchange cannot be declared, deleted or bound"
                       : fmt::format("{} begins with amq., which is for the broker's own names",
                                     core::quote(name))};
}

Error cannot_be_shared(std::string_view what, std::string_view setting) {
  return {ErrorCode::kConflict,
          fmt::format("a durable {0} is shared with other brokers, so it cannot have {1}; leave "
                      "that out, or declare the {0} not durable",
                      what, setting)};
}

bool owns(const Command& command, const Queue& queue) {
  return queue.traits().exclusive && queue.owner == command.client;
}

Refusal check_repeat(const Queue& queue, const DeclareQueue& order, const Command& command) {
  // Whoever may send to a queue may ask whether it is there.
  const bool may_look = order.passive && !queue.traits().exclusive &&
                        (queue.is_server_named() ||
                         (command.user != nullptr && command.user->rights.may_send_to(queue.name)));
  if (auto refusal = may_look ? Refusal() : check_use(queue, command)) return refusal;
  if (queue.vault->failure() || order.passive) return queue.vault->failure();
  if (queue.plain && queue.plain->name != order.name) {
    return Error{ErrorCode::kConflict,
                 fmt::format("another queue is shown as {}; choose a different name",
                             core::quote(queue.name))};
  }
  if (order.traits.exclusive != queue.traits().exclusive) {
    return Error{ErrorCode::kLocked,
                 fmt::format("the queue {} was declared {} exclusive", core::quote(queue.name),
                             order.traits.exclusive ? "without" : "with")};
  }
  return compare(queue, order.traits);
}

// The queue may have a stored pattern that is no longer valid for a new binding.
bool is_pattern_for(const Queue& queue, const std::string& key) {
  return !core::check_pattern(key) || std::ranges::count(queue.patterns, key) > 0;
}

}  // namespace

Refusal check_use(const Queue& queue, const Command& command) {
  if (owns(command, queue)) return std::nullopt;
  if (queue.traits().exclusive) return locked(queue);
  if (command.user == nullptr || command.user->rights.may_use_queue(queue.name)) {
    return std::nullopt;
  }
  return core::denial(command.user.get(), "use the queue " + core::quote(queue.name));
}

bool is_locked_to(const Command& command, const Queue& queue) {
  return queue.traits().exclusive && !owns(command, queue) && command.user != nullptr &&
         !command.user->rights.admin;
}

Refusal check_control(const Queue* queue, const Command& command, std::string_view action) {
  if (queue != nullptr && owns(command, *queue)) return std::nullopt;
  if (command.user != nullptr && !command.user->rights.admin) {
    return core::denial(command.user.get(), fmt::format("{}, which is for admins", action));
  }
  return queue != nullptr && queue->traits().exclusive ? locked(*queue) : Refusal();
}

Refusal Declarations::run(const DeclareQueue& order, const Command& command) {
  const bool on_disk = order.traits.durable && !order.traits.exclusive;
  if (catalog_.find(order.name) == nullptr) {
    if (order.passive) return no_queue(order.name);
    if (order.name.starts_with(kReservedPrefix) && !order.server_named) return reserved(order.name);
    if (on_disk && disk_.sharing() != nullptr &&
        (order.traits.auto_delete || order.traits.expires)) {
      return cannot_be_shared("queue", order.traits.auto_delete ? "auto_delete" : "x-expires");
    }
    if (auto refusal = open(on_disk)) return refusal;
  }
  Queue* queue = catalog_.find(order.name);
  if (queue == nullptr) {
    Plain plain{order.name, order.traits};
    if (order.traits.dead_letter_exchange && command.user != nullptr) {
      plain.declarer = *command.user;
    } else if (command.user != nullptr && !command.user->rights.may_use_queue(order.name)) {
      plain.declarer = core::User{.name = command.user->name};  // Marks it as ungranted.
    }
    return catalog_.create(plain, on_disk ? disk_ : memory_, command.client);
  }
  if (auto refusal = check_repeat(*queue, order, command)) return refusal;
  return take_over(*queue, order, command);
}

// Or its dead letters would wait for ever once the user that declared it is removed.
Refusal Declarations::take_over(Queue& queue, const DeclareQueue& order, const Command& command) {
  if (order.passive || !queue.traits().dead_letter_exchange || !command.user || !find_user_)
    return std::nullopt;
  const std::optional<core::User>& declarer = queue.plain->declarer;
  if (!declarer || find_user_(declarer->name)) return std::nullopt;
  return catalog_.set_declarer(queue, *command.user);
}

Refusal Declarations::run(const DeclareExchange& order) {
  if (order.name.empty()) return reserved(order.name);
  const ExchangeTraits& asked = order.traits;
  if (exchanges_.find(order.name) == nullptr) {
    if (order.passive) return no_exchange(order.name);
    if (order.name.starts_with(kReservedPrefix)) return reserved(order.name);
    if (asked.durable && asked.auto_delete && disk_.sharing() != nullptr) {
      return cannot_be_shared("exchange", "auto_delete");
    }
    if (auto refusal = open(asked.durable)) return refusal;
  }
  const Exchange* exchange = exchanges_.find(order.name);
  if (exchange == nullptr) return exchanges_.create(order, asked.durable ? disk_ : memory_);
  if (order.passive) return std::nullopt;
  if (exchange->vault->failure() && !order.name.starts_with(kReservedPrefix)) {
    return exchange->vault->failure();
  }
  const ExchangeTraits& has = exchange->traits;
  return first_difference("exchange", order.name,
                          {{"type", asked.kind == has.kind},
                           {"durable", asked.durable == has.durable},
                           {"auto_delete", asked.auto_delete == has.auto_delete},
                           {"internal", asked.internal == has.internal},
                           {"alternate-exchange", asked.alternate == has.alternate}});
}

Refusal Declarations::run(const DeleteExchange& order) {
  if (order.name.empty() || order.name.starts_with(kReservedPrefix)) return reserved(order.name);
  Exchange* exchange = exchanges_.find(order.name);
  if (exchange == nullptr) return disk_.failure();
  if (exchange->vault->failure()) return exchange->vault->failure();
  if (order.if_unused && !exchange->bindings.empty()) {
    return Error{ErrorCode::kConflict,
                 fmt::format("the exchange {} is in use", core::quote(order.name))};
  }
  exchanges_.drop(*exchange);
  return std::nullopt;
}

Refusal Declarations::run(Bind order, const Command& command) {
  if (order.source.empty() || (order.to_exchange && order.destination.empty())) return reserved("");
  Exchange* source = exchanges_.find(order.source);
  Exchange* exchange = order.to_exchange ? exchanges_.find(order.destination) : nullptr;
  Queue* queue = order.to_exchange ? nullptr : catalog_.find(order.destination);
  if (source == nullptr || (exchange == nullptr && queue == nullptr)) {
    if (order.remove) return disk_.failure();
    if (source == nullptr) return no_exchange(order.source);
    return order.to_exchange ? no_exchange(order.destination) : no_queue(order.destination);
  }
  if (queue != nullptr) {
    if (auto refusal = check_use(*queue, command)) return refusal;
    if (source == &exchanges_.topics() && is_pattern_for(*queue, order.key)) {
      return bind_pattern(*queue, order);
    }
    // It would be stored with its arguments, in room that only `queues` rights may take.
    if (source == &exchanges_.topics() && queue->is_ungranted && !order.remove) {
      return core::denial(command.user.get(), "bind by a key that is no pattern");
    }
    order.destination = queue->name;
  }
  return bind(*source, order, queue, queue != nullptr ? *queue->vault : *exchange->vault);
}

Refusal Declarations::bind(Exchange& source, Bind& order, Queue* queue,
                           const BufferedStore& destination) {
  std::ranges::sort(order.arguments, [](const Field& a, const Field& b) {
    return std::tie(a.name, a.value) < std::tie(b.name, b.value);
  });
  if (order.remove) return exchanges_.unbind(source, order);
  if (source.traits.kind == ExchangeTraits::Kind::kHeaders) {
    if (auto refusal = check_match(order.arguments)) return refusal;
  }
  const bool on_disk = source.vault == &disk_ && &destination == &disk_;
  if (auto refusal = open(on_disk)) return refusal;
  return exchanges_.bind(order, queue, on_disk ? disk_ : memory_);
}

bool Declarations::restrict(Queue& queue, const core::Rights& rights) {
  std::vector<std::string> patterns = queue.patterns;
  std::erase_if(patterns, [&](const std::string& each) { return rights.may_subscribe(each); });
  for (const std::string& pattern : patterns) catalog_.unbind(queue, pattern);

  std::vector<Bind> bindings = exchanges_.bindings_to(queue);
  std::erase_if(bindings, [&](const Bind& each) {
    return each.source == kTopicExchange ? rights.may_subscribe(each.key)
                                         : rights.may_use_queue(each.source);
  });
  for (const Bind& binding : bindings) {
    if (Exchange* source = exchanges_.find(binding.source)) exchanges_.unbind(*source, binding);
  }
  return !patterns.empty() || !bindings.empty();
}

Refusal Declarations::bind_pattern(Queue& queue, const Bind& order) {
  if (queue.vault->failure()) return queue.vault->failure();
  if (!order.remove) return catalog_.bind(queue, order.key);
  catalog_.unbind(queue, order.key);  // It refuses only one that is not there.
  return std::nullopt;
}

}  // namespace holler::engine
