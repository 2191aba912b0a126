#include "broker/engine/catalog/declarations.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/validation.h"
#include "broker/engine/exchanges/routing.h"

namespace holler::engine {
namespace {

// The queue may have a stored pattern that would no longer be valid for a new binding.
bool is_pattern_for(const Queue& queue, const std::string& key) {
  return !core::check_pattern(key) || std::ranges::count(queue.patterns, key) > 0;
}

void set_declarer(QueueSettings& settings, const core::User& user) {
  settings.declarer = user.name;
  settings.declarer_rights.reset();
  if (user.is_from_token && settings.spec.has_dead_letter_exchange()) {
    settings.declarer_rights = sending_rights(user.rights);
  }
}

}  // namespace

Refusal Declarations::run(const DeclareQueue& command, const Submission& from) {
  const bool is_durable = command.spec.lifetime() == Lifetime::kDurable;
  if (catalog_.find(from.ns, command.name) == nullptr) {
    if (command.passive) return no_queue(command.name);

    if (auto refusal = command.check ? command.check(nullptr) : Refusal()) {
      return refusal;
    }
    // A store that is opened only now may turn out to have the queue.
    if (auto refusal = is_durable ? sync_.open() : memory_.store.open()) return refusal;
  }
  Queue* existing = catalog_.find(from.ns, command.name);
  Refusal refusal =
      existing != nullptr ? redeclare(*existing, command, from) : create(command, from);
  if (refusal || !command.pattern) return refusal;
  return catalog_.bind(*catalog_.find(from.ns, command.name), *command.pattern);
}

Refusal Declarations::create(const DeclareQueue& command, const Submission& from) {
  const QueueSpec& spec = command.spec;
  Catalog::NewQueue queue{
      .ns = from.ns,
      .name = command.name,
      .settings = {spec},
      .client = from.client,
      .is_evictable = spec.exclusive && from.user && !from.user->rights.may_use_queue(command.name),
      .needs_pattern = command.pattern.has_value()};
  if (from.user && (spec.has_dead_letter_exchange() || queue.is_evictable)) {
    set_declarer(queue.settings, *from.user);
  }
  return catalog_.create(std::move(queue),
                         spec.lifetime() == Lifetime::kDurable ? durable_lane_ : memory_);
}

Refusal Declarations::redeclare(Queue& queue, const DeclareQueue& command, const Submission& from) {
  // Whoever may send to a queue may ask whether it is there.
  const bool may_ask =
      command.passive && !queue.spec().exclusive &&
      (queue.spec().server_named || (from.user && from.user->rights.may_send_to(queue.name)));
  if (auto refusal = may_ask ? Refusal() : check_use(queue, from)) return refusal;
  if (queue.store().failure() || command.passive) return queue.store().failure();

  const ExistingQueue existing{queue.name, queue.declared_name(), queue.spec(),
                               queue.owner == from.client, queue.settings->changed};

  if (auto refusal = command.check ? command.check(&existing) : Refusal()) {
    return refusal;
  }

  if (!command.spec.has_dead_letter_exchange() || !from.user ||
      !becomes_declarer(queue, *from.user)) {
    return std::nullopt;
  }
  QueueSettings settings = *queue.settings;
  set_declarer(settings, *from.user);
  return catalog_.change_settings(queue, settings);
}

bool Declarations::becomes_declarer(const Queue& queue, const core::User& user) const {
  const QueueSettings& settings = *queue.settings;
  if (!settings.declarer) return false;
  if (settings.declarer_rights) {
    // A token's rights cannot be revoked, so they give way to those of the file's user.
    return user.name == *settings.declarer &&
           (!user.is_from_token || sending_rights(user.rights) != *settings.declarer_rights);
  }
  if (!find_user_) return false;
  // If its declarer is no longer a user here, its dead letters would wait for ever.
  const UserPtr declarer = find_user_(*settings.declarer);
  return !declarer || !declarer->belongs_to(*queue.parent);
}

Refusal Declarations::run(const DeclareExchange& command, NamespaceIndex ns) {
  Exchanges& exchanges = catalog_.exchanges(ns);
  if (command.name.empty()) return reserved_name(command.name);
  const ExchangeSpec& spec = command.spec;
  if (exchanges.find(command.name) == nullptr) {
    if (command.passive) return no_exchange(command.name);
    if (command.name.starts_with(kReservedPrefix)) return reserved_name(command.name);
    if (auto refusal = spec.durable ? sync_.open() : Refusal()) return refusal;
  }
  const Exchange* exchange = exchanges.find(command.name);
  if (exchange == nullptr) return exchanges.create({command.name, spec});
  if (command.passive) return std::nullopt;
  if (exchange->lane->store.failure() && !exchange->is_built_in()) {
    return exchange->lane->store.failure();
  }
  return command.check ? command.check(exchange->spec) : Refusal();
}

Refusal Declarations::run(const DeleteExchange& command, NamespaceIndex ns) {
  Exchanges& exchanges = catalog_.exchanges(ns);
  if (command.name.empty() || command.name.starts_with(kReservedPrefix)) {
    return reserved_name(command.name);
  }
  Exchange* exchange = exchanges.find(command.name);
  // A commit that failed may have deleted it here and not on disk.
  if (exchange == nullptr) return durable_lane_.store.failure();
  if (exchange->lane->store.failure()) return exchange->lane->store.failure();
  if (command.is_automatic && !exchange->is_unused) return std::nullopt;
  if (command.if_unused && !exchange->bindings.empty()) {
    return Error{ErrorCode::kConflict,
                 fmt::format("the exchange {} is in use", core::quote(command.name))};
  }
  exchanges.drop(*exchange);
  return std::nullopt;
}

Refusal Declarations::run(Bind command, const Submission& from) {
  if (command.source.empty() || (command.to_exchange && command.destination.empty())) {
    return reserved_name("");
  }
  Exchanges& exchanges = catalog_.exchanges(from.ns);
  Exchange* source = exchanges.find(command.source);
  const Exchange* exchange = command.to_exchange ? exchanges.find(command.destination) : nullptr;
  Queue* queue = command.to_exchange ? nullptr : catalog_.find(from.ns, command.destination);
  if (source == nullptr || (exchange == nullptr && queue == nullptr)) {
    if (command.remove) return durable_lane_.store.failure();
    if (source == nullptr) return no_exchange(command.source);
    return command.to_exchange ? no_exchange(command.destination) : no_queue(command.destination);
  }
  if (queue == nullptr) return bind(*source, command, nullptr, *exchange->lane);

  if (auto refusal = check_use(*queue, from)) return refusal;
  if (source == &exchanges.topics()) {
    if (is_pattern_for(*queue, command.key)) return bind_pattern(*queue, command);
    // Such a binding stores its arguments, and only a user with a `queues` right may use that
    // memory.
    if (queue->is_evictable && !command.remove) {
      return core::denial(from.user.get(), "bind by a key that is no pattern");
    }
  }
  command.destination = queue->name;
  return bind(*source, command, queue, *queue->lane);
}

Refusal Declarations::bind(Exchange& source, Bind& command, Queue* queue, const Lane& destination) {
  Exchanges& exchanges = catalog_.exchanges(source.ns);
  std::ranges::sort(command.arguments, field_order);
  if (command.remove) return exchanges.unbind(source, command);
  if (source.spec.kind == ExchangeSpec::Kind::kHeaders) {
    if (auto refusal = check_match_mode(command.arguments)) return refusal;
  }
  const bool is_durable = source.lane->is_durable && destination.is_durable;
  if (auto refusal = is_durable ? sync_.open() : Refusal()) return refusal;
  return exchanges.bind(command, queue, is_durable ? durable_lane_ : memory_);
}

Refusal Declarations::bind_pattern(Queue& queue, const Bind& command) {
  if (queue.store().failure()) return queue.store().failure();
  if (!command.remove) return catalog_.bind(queue, command.key);
  catalog_.unbind(queue, command.key);  // It refuses only a pattern that is not there.
  return std::nullopt;
}

bool Declarations::remove_forbidden_bindings(Queue& queue, const core::Rights& rights) {
  std::vector<std::string> patterns = queue.patterns;
  std::erase_if(patterns, [&](const std::string& each) { return rights.may_bind(each); });
  for (const std::string& pattern : patterns) catalog_.unbind(queue, pattern);

  const bool had_bindings = catalog_.exchanges(queue.ns()).unbind_if(queue, [&](const Bind& each) {
    return each.source == kTopicExchange ? !rights.may_bind(each.key)
                                         : !rights.may_use_queue(each.source);
  });
  return !patterns.empty() || had_bindings;
}

}  // namespace holler::engine
