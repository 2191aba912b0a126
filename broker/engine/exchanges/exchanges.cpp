#include "broker/engine/exchanges/exchanges.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/bounds.h"
#include "broker/engine/api/names.h"
#include "broker/engine/catalog/catalog.h"

namespace holler::engine {
namespace {

using core::Refusal;
using Kind = ExchangeTraits::Kind;

const void* destination_of(const Binding& binding) {
  return binding.queue != nullptr ? static_cast<const void*>(binding.queue) : binding.exchange;
}

Definition definition_of(const Exchange& exchange) {
  return engine::definition_of(DeclareExchange{exchange.name, exchange.traits});
}

}  // namespace

core::Error no_exchange(std::string_view name) {
  return {core::ErrorCode::kNotFound, fmt::format("there is no exchange {}", core::quote(name))};
}

Exchanges::Exchanges(BufferedStore& disk, Events& events, std::size_t most_bindings,
                     std::size_t most_bytes)
    : disk_(disk), events_(events), most_bindings_(most_bindings), most_bytes_(most_bytes) {
  clear();
}

void Exchanges::clear() {
  exchanges_.clear();
  by_destination_.clear();
  unwanted_.clear();
  for (const auto& [name, kind] : {std::pair{"", Kind::kDirect},
                                   {"amq.direct", Kind::kDirect},
                                   {"amq.fanout", Kind::kFanout},
                                   {"amq.headers", Kind::kHeaders},
                                   {"amq.match", Kind::kHeaders},
                                   {"amq.topic", Kind::kTopic}}) {
    add({name, {kind, /*durable=*/true}}, disk_);
  }
  topics_ = find(kTopicExchange);
  bytes_ = 0;
}

void Exchanges::load(std::span<const Definition> definitions, BufferedStore& vault,
                     const std::function<Queue*(std::string_view)>& find_queue) {
  for (const Definition& definition : definitions) {
    if (const auto order = read_exchange(definition)) add(*order, vault);
  }
  for (const Definition& definition : definitions) {
    const auto order = read_binding(definition);
    if (!order || find(order->source) == nullptr) continue;
    Queue* queue = order->to_exchange ? nullptr : find_queue(order->destination);
    if (order->to_exchange ? find(order->destination) != nullptr : queue != nullptr) {
      add(*order, queue, vault);
    }
  }
}

void Exchanges::keep_only(std::span<const Definition> on_disk) {
  std::map<std::string_view, std::string_view> stored;
  for (const Definition& each : on_disk) stored.emplace(each.key, each.value);
  for (auto& [name, exchange] : exchanges_) {
    for (auto next = exchange.bindings.begin(); next != exchange.bindings.end();) {
      auto& [key, binding] = *next++;
      if (binding.vault == &disk_ && !stored.contains(key)) remove(binding);
    }
    if (exchange.is_built_in()) continue;
    const Definition own = definition_of(exchange);
    const auto found = stored.find(own.key);
    const bool is_stored = found != stored.end();
    if (exchange.vault == &disk_ ? !is_stored || found->second != own.value : is_stored) {
      unwanted_.insert(name);
    }
  }
  drop_unwanted();
}

std::vector<Definition> Exchanges::definitions_in(const BufferedStore& vault) const {
  std::vector<Definition> all;
  for (const auto& [name, exchange] : exchanges_) {
    if (exchange.vault == &vault && !exchange.is_built_in()) all.push_back(definition_of(exchange));
    for (const auto& [key, binding] : exchange.bindings) {
      if (binding.vault == &vault) all.push_back(definition_of(binding.order));
    }
  }
  return all;
}

Exchange* Exchanges::find(std::string_view name) {
  const auto found = exchanges_.find(name);
  return found == exchanges_.end() ? nullptr : &found->second;
}

Refusal Exchanges::check_room(const Definition& definition) const {
  if (definition.key.size() + definition.value.size() > kLargestDefinition) {
    return core::Error{core::ErrorCode::kTooLong, "the arguments of a declaration may have " +
                                                      core::format_size(kLargestDefinition)};
  }
  if (bytes_ + cost_of(definition) <= most_bytes_) return std::nullopt;
  return core::Error{core::ErrorCode::kLimit,
                     "the memory for exchanges, bindings and queue settings is full; delete some"};
}

Refusal Exchanges::create(const DeclareExchange& order, BufferedStore& vault) {
  if (exchanges_.size() >= kMostExchanges) return too_many("exchanges", kMostExchanges);
  const Definition definition = definition_of(order);
  if (auto refusal = check_room(definition)) return refusal;
  vault.define(definition);
  add(order, vault);
  return std::nullopt;
}

void Exchanges::add(const DeclareExchange& order, BufferedStore& vault) {
  const auto [entry, added] = exchanges_.try_emplace(order.name);
  if (!added) return;
  entry->second.name = order.name;
  entry->second.traits = order.traits;
  entry->second.vault = &vault;
  count_in(definition_of(order));
}

void Exchanges::drop(Exchange& exchange) {
  unwanted_.insert(exchange.name);
  drop_unwanted();
}

void Exchanges::drop_unwanted() {
  while (!unwanted_.empty()) {
    const auto entry = exchanges_.find(*unwanted_.begin());
    Exchange& exchange = entry->second;
    while (!exchange.bindings.empty()) remove(exchange.bindings.begin()->second);
    remove_all_to(&exchange);
    const Definition definition = definition_of(exchange);
    exchange.vault->define({definition.key});
    count_out(definition);
    unwanted_.erase(exchange.name);
    exchanges_.erase(entry);
  }
}

Refusal Exchanges::bind(const Bind& order, Queue* queue, BufferedStore& vault) {
  const Definition definition = definition_of(order);
  if (find(order.source)->bindings.contains(definition.key)) return std::nullopt;
  if (by_destination_.size() >= most_bindings_) return too_many("bindings", most_bindings_);
  if (auto refusal = check_room(definition)) return refusal;
  vault.define(definition);
  add(order, queue, vault);
  return std::nullopt;
}

void Exchanges::add(const Bind& order, Queue* queue, BufferedStore& vault) {
  const Definition definition = definition_of(order);
  Exchange& source = *find(order.source);
  const auto [entry, added] = source.bindings.try_emplace(definition.key);
  if (!added) return;
  Binding& binding = entry->second;
  binding.order = order;
  binding.source = &source;
  binding.queue = queue;
  binding.exchange = queue == nullptr ? find(order.destination) : nullptr;
  binding.vault = &vault;
  by_destination_.emplace(destination_of(binding), &binding);
  count_in(definition);
  bytes_ += sizeof(Field) * order.arguments.size();

  if (source.traits.kind == Kind::kDirect) source.by_key.emplace(binding.order.key, &binding);
  if (source.traits.kind != Kind::kTopic) return;
  std::string pattern;
  spell_out(order.key, /*is_pattern=*/true, pattern);
  bytes_ -= source.by_pattern.memory_used();
  source.by_pattern.add(binding, pattern);
  bytes_ += source.by_pattern.memory_used();
  announce(binding, true);
}

Refusal Exchanges::unbind(Exchange& source, const Bind& order) {
  const auto found = source.bindings.find(definition_of(order).key);
  if (found == source.bindings.end()) return source.vault->failure();
  if (found->second.vault->failure()) return found->second.vault->failure();
  remove(found->second);
  drop_unwanted();
  return std::nullopt;
}

void Exchanges::unbind_all(const Queue& queue) {
  remove_all_to(&queue);
  drop_unwanted();
}

std::vector<Bind> Exchanges::bindings_to(const Queue& queue) const {
  std::vector<Bind> found;
  for (auto next = by_destination_.lower_bound({&queue, nullptr});
       next != by_destination_.end() && next->first == &queue; ++next) {
    found.push_back(next->second->order);
  }
  return found;
}

void Exchanges::remove_all_to(const void* destination) {
  auto next = by_destination_.lower_bound({destination, nullptr});
  while (next != by_destination_.end() && next->first == destination) remove(*(next++)->second);
}

void Exchanges::remove(Binding& binding) {
  Exchange& source = *binding.source;
  const Definition definition = definition_of(binding.order);
  binding.vault->define({definition.key});
  announce(binding, false);
  count_out(definition);
  bytes_ -= sizeof(Field) * binding.order.arguments.size() + source.by_pattern.memory_used();
  source.by_pattern.remove_all(binding, [](std::string_view) {});
  bytes_ += source.by_pattern.memory_used();
  source.by_key.erase({binding.order.key, &binding});
  by_destination_.erase({destination_of(binding), &binding});
  source.bindings.erase(definition.key);
  // Other brokers may have bindings of their own.
  if (source.traits.auto_delete && source.bindings.empty() && source.vault->sharing() == nullptr) {
    unwanted_.insert(source.name);
  }
}

// So that the shards pass on what is published to the topics that it matches.
void Exchanges::announce(const Binding& binding, bool added) {
  if (binding.source != topics_) return;
  // A word such as > makes a topic, but no pattern.
  std::string pattern;
  for (std::string_view rest = binding.order.key; !rest.empty();) {
    const std::string_view word = core::take_until(rest, '.');
    pattern.append(pattern.empty() ? "" : ".").append(word == ">" ? "*" : word);
  }
  if (core::check_pattern(pattern)) return;
  const bool durable = binding.queue != nullptr && binding.queue->lifetime == Lifetime::kDurable;
  events_.push_back(
      {0, PatternChanged{.pattern = std::move(pattern), .added = added, .durable = durable}});
}

}  // namespace holler::engine
