#include "broker/engine/exchanges/exchanges.h"

#include <fmt/format.h>

#include <array>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/api/names.h"

namespace holler::engine {
namespace {

using Kind = ExchangeSpec::Kind;

constexpr CatalogItem kDefinitionBytes = CatalogItem::kDefinitionBytes;

constexpr std::array<std::pair<std::string_view, Kind>, 6> kBuiltInExchanges{{
    {"", Kind::kDirect},
    {"amq.direct", Kind::kDirect},
    {"amq.fanout", Kind::kFanout},
    {"amq.headers", Kind::kHeaders},
    {"amq.match", Kind::kHeaders},
    {kTopicExchange, Kind::kTopic},
}};

const void* destination_of(const Binding& binding) {
  return binding.queue != nullptr ? static_cast<const void*>(binding.queue) : binding.exchange;
}

}  // namespace

Error no_exchange(std::string_view name) {
  return {ErrorCode::kNotFound, fmt::format("there is no exchange {}", core::quote(name))};
}

Exchanges::Exchanges(NamespaceIndex ns, Common& common, CatalogShare& share, FindQueue find_queue)
    : ns_(ns), common_(common), share_(share), find_queue_(std::move(find_queue)) {
  topics_ = find(kTopicExchange);
}

void Exchanges::load(std::span<const Definition> definitions, Lane& lane) {
  for (const Definition& definition : definitions) {
    if (const auto exchange = read_exchange(definition)) add(*exchange, lane);
  }
  for (const Definition& definition : definitions) {
    const auto binding = read_binding(definition);
    if (!binding || find(binding->source) == nullptr) continue;
    Queue* queue = binding->to_exchange ? nullptr : find_queue_(binding->destination);
    if (binding->to_exchange ? find(binding->destination) != nullptr : queue != nullptr) {
      add(*binding, queue, lane);
    }
  }
}

void Exchanges::replace_durable(std::span<const Definition> definitions) {
  std::map<std::string_view, std::string_view> stored;
  for (const Definition& definition : definitions) stored.emplace(definition.key, definition.value);
  for (auto& [name, exchange] : exchanges_) {
    for (auto next = exchange.bindings.begin(); next != exchange.bindings.end();) {
      auto& [key, binding] = *next++;
      if (binding.lane->is_durable && !stored.contains(key)) remove(binding);
    }
  }
  // The store decides which durable exchanges there are, and not auto-delete.
  pending_deletes_.clear();
  for (const auto& [name, exchange] : exchanges_) {
    if (exchange.is_built_in()) continue;
    const Definition own = definition_of(exchange);
    const auto found = stored.find(own.key);
    const bool is_stored = found != stored.end();
    if (exchange.lane->is_durable ? !is_stored || found->second != own.value : is_stored) {
      pending_deletes_.insert(name);
    }
  }
  run_pending_deletes();
  load(definitions, durable_lane_);
}

void Exchanges::restore_memory_part() {
  is_part_of_durable_change_ = true;
  std::vector<Definition> removed;
  for (auto& [queue, definition] : std::exchange(removed_with_durable_, {})) {
    removed.push_back(std::move(definition));
  }
  load(removed, memory_);
  is_part_of_durable_change_ = false;
}

void Exchanges::committed() {
  for (const auto& [queue, definition] : std::exchange(removed_with_durable_, {})) {
    if (common_.observer != nullptr)
      common_.observer->on_definition(ns_, definition, /*added=*/false);
  }
}

std::vector<Definition> Exchanges::definitions(const Lane& lane) const {
  std::vector<Definition> all;
  for (const auto& [name, exchange] : exchanges_) {
    if (exchange.lane == &lane && !exchange.is_built_in()) all.push_back(definition_of(exchange));
  }
  for (const auto& [name, exchange] : exchanges_) {
    for (const auto& [key, binding] : exchange.bindings) {
      if (binding.lane == &lane) all.push_back(definition_of(binding.declared));
    }
  }
  return all;
}

std::vector<Definition> Exchanges::bindings_to(const Queue& queue) const {
  std::vector<Definition> found;
  for (auto next = by_destination_.lower_bound({&queue, nullptr});
       next != by_destination_.end() && next->first == &queue; ++next) {
    found.push_back(definition_of(next->second->declared));
  }
  return found;
}

bool Exchanges::load_in_memory(const Definition& definition) {
  if (const std::optional<ExchangeDefinition> wanted = read_exchange(definition)) {
    Exchange* exchange = find(wanted->name);
    if (wanted->spec.durable || (exchange != nullptr && exchange->lane->is_durable)) return false;
    if (exchange != nullptr && exchange->spec != wanted->spec) drop(*exchange);
    add(*wanted, memory_);
    return true;
  }
  const std::optional<Bind> binding = read_binding(definition);
  const Exchange* source = binding ? find(binding->source) : nullptr;
  if (source == nullptr) return false;
  Queue* queue = binding->to_exchange ? nullptr : find_queue_(binding->destination);
  const Exchange* exchange = binding->to_exchange ? find(binding->destination) : nullptr;
  if (queue == nullptr && exchange == nullptr) return false;
  if (source->lane->is_durable && (queue != nullptr ? queue->lane : exchange->lane)->is_durable)
    return false;
  add(*binding, queue, memory_);
  return true;
}

void Exchanges::unload(const std::string& key) {
  if (const std::optional<Bind> binding = read_binding_key(key)) {
    Exchange* source = find(binding->source);
    if (source == nullptr) return;
    const auto found = source->bindings.find(key);
    if (found != source->bindings.end() && !found->second.lane->is_durable)
      unbind(*source, *binding);
  } else if (Exchange* exchange = find(exchange_name_in(key));
             exchange != nullptr && !exchange->lane->is_durable) {
    drop(*exchange);
  }
}

Exchange* Exchanges::find(std::string_view name) {
  if (const auto found = exchanges_.find(name); found != exchanges_.end()) return &found->second;
  for (const auto& [built_in, kind] : kBuiltInExchanges) {
    if (name != built_in) continue;
    add({std::string(name), {kind, /*durable=*/true}}, durable_lane_);
    return &exchanges_.find(name)->second;
  }
  return nullptr;
}

const std::map<std::string, Exchange, std::less<>>& Exchanges::all() {
  for (const auto& [name, kind] : kBuiltInExchanges) find(name);
  return exchanges_;
}

Refusal Exchanges::check_addition(const Definition& definition, const Lane& lane) const {
  if (definition.key.size() + definition.value.size() > kMaxDefinitionSize) {
    return Error{ErrorCode::kTooLong, "the arguments of a declaration may have " +
                                          core::format_size(kMaxDefinitionSize)};
  }
  if (auto refusal = share_.check(kDefinitionBytes, cost_of(definition))) return refusal;
  return common_.observer != nullptr && !lane.is_durable ? common_.observer->check_addition()
                                                         : Refusal();
}

void Exchanges::define(const Definition& definition, Lane& lane) const {
  lane.store.define(ns_, definition);
  if (common_.observer != nullptr && !lane.is_durable)
    common_.observer->on_definition(ns_, definition, /*added=*/true);
}

Refusal Exchanges::create(const ExchangeDefinition& exchange) {
  Lane& lane = exchange.spec.durable ? durable_lane_ : memory_;
  if (auto refusal = share_.check(CatalogItem::kExchanges)) return refusal;
  const Definition definition = definition_of(exchange);
  if (auto refusal = check_addition(definition, lane)) return refusal;
  define(definition, lane);
  note_change(exchange.name, lane);
  add(exchange, lane);
  return std::nullopt;
}

void Exchanges::add(const ExchangeDefinition& exchange, Lane& lane) {
  const auto [entry, added] = exchanges_.try_emplace(exchange.name);
  if (!added) return;
  entry->second.name = exchange.name;
  entry->second.spec = exchange.spec;
  entry->second.lane = &lane;
  entry->second.ns = ns_;
  if (entry->second.is_built_in()) return;
  share_.add(CatalogItem::kExchanges);
  share_.add(kDefinitionBytes, cost_of(definition_of(exchange)));
}

void Exchanges::drop(Exchange& exchange) {
  is_part_of_durable_change_ = exchange.lane->is_durable;
  pending_deletes_.insert(exchange.name);
  run_pending_deletes();
}

void Exchanges::run_pending_deletes() {
  while (!pending_deletes_.empty()) {
    const auto entry = exchanges_.find(*pending_deletes_.begin());
    Exchange& exchange = entry->second;
    // It may be unused only because of a durable removal, and then must come back with that.
    const CatalogChanges& changes = durable_lane_.store.changes();
    is_part_of_durable_change_ |=
        changes.has_removals() && changes.has_exchange(ns_, exchange.name);
    while (!exchange.bindings.empty()) remove(exchange.bindings.begin()->second);
    remove_all_to(&exchange);
    erase_definition(definition_of(exchange), *exchange.lane);
    note_change(exchange.name, *exchange.lane);
    pending_deletes_.erase(exchange.name);
    exchanges_.erase(entry);
    share_.remove(CatalogItem::kExchanges);
  }
  is_part_of_durable_change_ = false;
}

void Exchanges::note_change(std::string_view name, const Lane& lane) {
  if ((lane.is_durable || is_part_of_durable_change_) && durable_lane_.store.records_catalog()) {
    durable_lane_.store.changes().add_name(ns_, name);
  }
}

void Exchanges::erase_definition(const Definition& definition, Lane& lane) {
  lane.store.define(ns_, {definition.key});
  share_.remove(kDefinitionBytes, cost_of(definition));
  if (lane.is_durable) return;
  if (!is_part_of_durable_change_ || durable_lane_.store.is_syncing()) {
    if (common_.observer != nullptr)
      common_.observer->on_definition(ns_, definition, /*added=*/false);
  } else {
    const std::optional<Bind> binding = read_binding(definition);
    common_.with_undoable_removals.insert(ns_);
    removed_with_durable_.emplace(binding && !binding->to_exchange ? binding->destination : "",
                                  definition);
  }
}

Refusal Exchanges::bind(const Bind& binding, Queue* queue, Lane& lane) {
  const Definition definition = definition_of(binding);
  if (find(binding.source)->bindings.contains(definition.key)) return std::nullopt;
  if (auto refusal = share_.check(CatalogItem::kBindings)) return refusal;
  if (auto refusal = check_addition(definition, lane)) return refusal;
  define(definition, lane);
  // Such a binding can take messages to another exchange, or away from the alternate. A rollback
  // would change their route, so they wait for the commit.
  if (binding.to_exchange || find(binding.source)->spec.alternate) {
    note_change(binding.source, lane);
  }
  add(binding, queue, lane);
  return std::nullopt;
}

void Exchanges::add(const Bind& declared, Queue* queue, Lane& lane) {
  const Definition definition = definition_of(declared);
  Exchange& source = *find(declared.source);
  const auto [entry, added] = source.bindings.try_emplace(definition.key);
  if (!added) return;
  Binding& binding = entry->second;
  source.is_unused = false;
  binding.declared = declared;
  binding.source = &source;
  binding.queue = queue;
  binding.exchange = queue == nullptr ? find(declared.destination) : nullptr;
  binding.lane = &lane;
  by_destination_.emplace(destination_of(binding), &binding);
  share_.add(CatalogItem::kBindings);
  share_.add(kDefinitionBytes, cost_of(definition) + sizeof(Field) * declared.arguments.size());

  if (source.spec.kind == Kind::kDirect) source.by_key.emplace(binding.declared.key, &binding);
  if (source.spec.kind != Kind::kTopic) return;
  std::string pattern;
  encode_routing_key(declared.key, /*is_pattern=*/true, pattern);
  share_.remove(kDefinitionBytes, source.by_pattern.memory_used());
  source.by_pattern.add(binding, pattern);
  share_.add(kDefinitionBytes, source.by_pattern.memory_used());
  notify_shards(binding, true);
}

Refusal Exchanges::unbind(Exchange& source, const Bind& binding) {
  const auto found = source.bindings.find(definition_of(binding).key);
  if (found == source.bindings.end()) return source.lane->store.failure();
  if (found->second.lane->store.failure()) return found->second.lane->store.failure();
  is_part_of_durable_change_ = found->second.lane->is_durable;
  remove(found->second);
  run_pending_deletes();
  return std::nullopt;
}

void Exchanges::unbind_all(const Queue& queue) {
  is_part_of_durable_change_ = queue.is_durable();
  remove_all_to(&queue);
  run_pending_deletes();
}

bool Exchanges::unbind_if(const Queue& queue, const std::function<bool(const Bind&)>& predicate) {
  // A rollback must not bring back any that have gone with a durable exchange.
  std::size_t count = 0;
  for (auto [each, end] = removed_with_durable_.equal_range(queue.name); each != end;) {
    const std::optional<Bind> removed = read_binding(each->second);
    const bool is_chosen = removed && predicate(*removed);
    count += is_chosen ? 1 : 0;
    each = is_chosen ? removed_with_durable_.erase(each) : std::next(each);
  }
  auto next = by_destination_.lower_bound({&queue, nullptr});
  while (next != by_destination_.end() && next->first == &queue) {
    Binding& binding = *(next++)->second;
    if (!predicate(binding.declared)) continue;
    remove(binding);
    ++count;
  }
  run_pending_deletes();
  return count > 0;
}

void Exchanges::remove_all_to(const void* destination) {
  auto next = by_destination_.lower_bound({destination, nullptr});
  while (next != by_destination_.end() && next->first == destination) remove(*(next++)->second);
}

void Exchanges::remove(Binding& binding) {
  Exchange& source = *binding.source;
  const Definition definition = definition_of(binding.declared);
  erase_definition(definition, *binding.lane);
  note_change(source.name, *binding.lane);
  // A rollback restores it by name, so no other queue or exchange may take that name meanwhile.
  if (!binding.lane->is_durable) note_change(binding.declared.destination, *binding.lane);
  notify_shards(binding, false);
  share_.remove(CatalogItem::kBindings);
  share_.remove(kDefinitionBytes, sizeof(Field) * binding.declared.arguments.size() +
                                      source.by_pattern.memory_used());
  source.by_pattern.remove_all(binding, [](std::string_view) {});
  share_.add(kDefinitionBytes, source.by_pattern.memory_used());
  source.by_key.erase({binding.declared.key, &binding});
  by_destination_.erase({destination_of(binding), &binding});
  source.bindings.erase(definition.key);
  if (!source.spec.auto_delete || !source.bindings.empty() ||
      pending_deletes_.contains(source.name))
    return;
  source.is_unused = common_.defer_deletion && common_.defer_deletion(source);
  if (!source.is_unused) pending_deletes_.insert(source.name);
}

// A binding from the topics makes the shards pass on what is published to those that it matches.
void Exchanges::notify_shards(const Binding& binding, bool added) {
  if (binding.source != topics_) return;
  // The word > is valid in a topic but not in a pattern, so * stands in for it.
  std::string pattern;
  for (std::string_view rest = binding.declared.key; !rest.empty();) {
    const std::string_view word = core::take_until(rest, '.');
    pattern.append(pattern.empty() ? "" : ".").append(word == ">" ? "*" : word);
  }
  if (core::check_pattern(pattern)) return;

  // The shards must not hear of a durable change before its commit.
  Lane& lane = is_part_of_durable_change_ ? durable_lane_ : *binding.lane;
  lane.events.push_back(
      {0, PatternChanged{.pattern = std::move(pattern), .added = added, .ns = ns_}});
}

}  // namespace holler::engine
