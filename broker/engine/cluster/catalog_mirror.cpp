#include "broker/engine/cluster/catalog_mirror.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "broker/core/limits.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"
#include "broker/engine/api/validation.h"
#include "broker/engine/catalog/queue_settings.h"
#include "broker/engine/cluster/wire.h"
#include "broker/engine/exchanges/definitions.h"

namespace holler::engine {
namespace {

constexpr std::string_view kUnreadableDeclaration =
    "another broker has announced a declaration that cannot be read";

void describe_queue(const Queue& queue, peer::Change& change) {
  write_namespace(*queue.parent, change);
  change.set_stamp(queue.stamp);
  peer::Queue& out = *change.mutable_queue();
  out.set_name(std::string(queue.declared_name()));
  out.set_settings(encode(*queue.settings));
  out.set_id(queue.id);
  out.set_is_evictable(queue.is_evictable);
  if (queue.dead_letter_queue != nullptr) out.set_dead_letter_id(queue.dead_letter_queue->id);
}

void describe_pattern(const Queue& queue, const std::string& pattern, peer::Change& change) {
  write_namespace(*queue.parent, change);
  change.mutable_pattern()->set_queue(queue.name);
  change.mutable_pattern()->set_pattern(pattern);
}

bool is_spec_in_memory(const QueueSpec& spec) {
  return spec.lifetime() != Lifetime::kDurable && !spec.is_dead_letter_queue() &&
         (spec.expiry.only_at_head || spec.has_dead_letter_queue()) &&
         !first_refusal({check_range("", spec.retry.backoff, Duration(0)),
                         check_range("", spec.retry.deadline, Duration(0)),
                         check_range("", spec.expiry.ttl, Duration(0)),
                         check_range("", spec.expiry.unused, Duration(0))});
}

// Whether they differ at most in what ChangeQueue can change.
bool is_same_kind(const QueueSpec& own, QueueSpec other) {
  if (own.has_dead_letter_queue()) {
    other.retry = own.retry;
    other.expiry.ttl = own.expiry.ttl;
    other.overflow.max_jobs = own.overflow.max_jobs;
  }
  return own == other;
}

void set_home(Queue& queue, BrokerId home, std::uint64_t stamp, const peer::Queue& there) {
  for (Queue* each : {&queue, queue.dead_letter_queue}) {
    if (each == nullptr) continue;
    each->home = home;
    each->stamp = stamp;
    each->id_at_home = each == &queue ? there.id() : there.dead_letter_id();
    each->former_home = 0;
    each->hints = {};
    each->wake();
  }
}

}  // namespace

Refusal CatalogMirror::check_addition() const {
  return parts_.links.is_cut_off() ? peers_unreachable() : Refusal();
}

void CatalogMirror::on_queue_created(Queue& queue) {
  queue.stamp = parts_.links.next_stamp();
  if (queue.dead_letter_queue != nullptr) queue.dead_letter_queue->stamp = queue.stamp;
  describe_queue(queue, parts_.links.announce());
}

void CatalogMirror::on_settings_changed(const Queue& queue) {
  describe_queue(queue, parts_.links.announce());
}

void CatalogMirror::on_queue_dropped(const Queue& queue) {
  peer::Change& change = parts_.links.announce();
  change.set_is_removal(true);
  write_namespace(*queue.parent, change);
  change.mutable_queue()->set_name(queue.name);
}

void CatalogMirror::on_pattern(const Queue& queue, const std::string& pattern, bool added) {
  peer::Change& change = parts_.links.announce();
  change.set_is_removal(!added);
  describe_pattern(queue, pattern, change);
}

const Queue* CatalogMirror::memory_queue_of(NamespaceIndex ns, const Definition& definition) const {
  const std::optional<Bind> binding = read_binding_key(definition.key);
  const Queue* queue =
      binding && !binding->to_exchange ? parts_.catalog.find(ns, binding->destination) : nullptr;
  return queue != nullptr && !queue->is_durable() ? queue : nullptr;
}

void CatalogMirror::on_definition(NamespaceIndex ns, const Definition& definition, bool added) {
  const Queue* queue = memory_queue_of(ns, definition);
  // It goes because of another broker's change to the durable catalog. This broker may be late to
  // see that, and the definition may since have been made again.
  const bool is_catching_up = parts_.durable_lane.store.is_syncing();
  std::uint64_t stamp = 0;
  if (queue != nullptr) {
    if (queue->is_dropped || is_applying_ || (is_catching_up && queue->is_remote())) return;
  } else if (is_catching_up) {
    stamps_.forget({ns, definition.key});
    return;
  } else {
    stamp = is_applying_ ? stamps_.find({ns, definition.key}).time : parts_.links.next_stamp();
    stamps_.set({ns, definition.key}, {stamp, !added});
    if (is_applying_) return;
  }
  announce(ns, definition, {stamp, !added});
}

void CatalogMirror::announce(NamespaceIndex ns, const Definition& definition,
                             DefinitionStamps::Stamp stamp) {
  peer::Change& change = parts_.links.announce();
  write_namespace(parts_.catalog.in(ns).ns, change);
  change.set_is_removal(stamp.is_removal);
  change.set_stamp(stamp.time);
  write_definition(definition, *change.mutable_definition());
}

// A peer removes the bindings that it knows of before their exchange. If any are left, it had given
// this broker up, and has auto-deleted the exchange for that reason.
bool CatalogMirror::revive_if_in_use(NamespaceIndex ns, const std::string& key) {
  const Exchange* exchange = parts_.catalog.exchanges(ns).find(exchange_name_in(key));
  if (exchange == nullptr || exchange->lane->is_durable || !exchange->spec.auto_delete)
    return false;
  std::vector<Definition> own_bindings;
  for (const auto& [id, binding] : exchange->bindings) {
    if (binding.queue != nullptr && !binding.queue->is_durable() && !binding.queue->is_remote()) {
      own_bindings.push_back(definition_of(binding.declared));
    }
  }
  if (own_bindings.empty()) return false;
  stamps_.set({ns, key}, {parts_.links.next_stamp()});
  announce(ns, definition_of(*exchange), stamps_.find({ns, key}));
  for (const Definition& binding : own_bindings) announce(ns, binding, {});
  return true;
}

void CatalogMirror::describe(peer::Packet& packet) const {
  for (const Queue* queue : parts_.catalog.all()) {
    if (queue->is_durable() || queue->is_remote()) continue;
    if (!queue->spec().is_dead_letter_queue()) describe_queue(*queue, *packet.add_changes());
    for (const std::string& pattern : queue->patterns) {
      describe_pattern(*queue, pattern, *packet.add_changes());
    }
  }
  for (const auto& [key, stamp] : stamps_.all()) {
    if (!stamp.is_removal) continue;
    peer::Change& change = *packet.add_changes();
    change.set_is_removal(true);
    change.set_stamp(stamp.time);
    write_namespace(parts_.catalog.in(key.first).ns, change);
    change.mutable_definition()->set_key(key.second);
  }
  for (const NamespaceCatalog* part : parts_.catalog.parts()) describe_definitions(*part, packet);
}

void CatalogMirror::describe_definitions(const NamespaceCatalog& part, peer::Packet& packet) const {
  const NamespaceIndex ns = part.ns.index;
  for (const Definition& definition : part.exchanges.definitions(parts_.memory)) {
    const Queue* queue = memory_queue_of(ns, definition);
    if (queue != nullptr && queue->is_remote()) continue;
    peer::Change& change = *packet.add_changes();
    write_namespace(part.ns, change);
    if (queue == nullptr) change.set_stamp(stamps_.find({ns, definition.key}).time);
    write_definition(definition, *change.mutable_definition());
  }
}

void CatalogMirror::apply(BrokerId peer, const peer::Packet& packet) {
  is_applying_ = true;
  if (packet.has_open()) keep_only_queues_in(peer, packet);
  for (const peer::Change& change : packet.changes()) {
    try {
      if (!apply(peer, change)) peers_to_refresh_.insert(peer);
    } catch (const StoreError&) {
      parts_.warn(kUnreadableDeclaration);
    } catch (const DamagedPacket&) {
      parts_.warn(kUnreadableDeclaration);
    }
  }
  is_applying_ = false;
}

// The packet goes on to give the patterns and bindings of those that stay.
void CatalogMirror::keep_only_queues_in(BrokerId peer, const peer::Packet& packet) {
  std::unordered_set<QueueId> ids;
  for (const peer::Change& change : packet.changes()) {
    if (change.has_queue()) ids.insert({change.queue().id(), change.queue().dead_letter_id()});
  }
  // By name, so each queue comes before its dead-letter queue, which goes with it.
  for (Queue* queue : parts_.catalog.all()) {
    if (queue->home != peer || queue->is_dropped) continue;
    if (ids.contains(queue->id_at_home)) {
      parts_.catalog.unbind_all(*queue);
    } else if (!queue->spec().is_dead_letter_queue()) {
      parts_.catalog.drop(*queue);
    }
  }
}

bool CatalogMirror::apply(BrokerId peer, const peer::Change& change) {
  const auto known = read_namespace(change.ns(), parts_.catalog.namespaces());
  if (!known) return true;  // Reading its declarations again would not help.
  const NamespaceIndex ns = *known;
  if (change.has_definition()) return apply_definition(peer, ns, change);
  if (change.has_queue() && !change.is_removal()) return apply_queue(peer, ns, change);
  if (change.has_queue()) {
    Queue* queue = parts_.catalog.find_at(peer, ns, change.queue().name());
    if (queue != nullptr && !queue->spec().is_dead_letter_queue()) parts_.catalog.drop(*queue);
  } else if (Queue* queue = parts_.catalog.find_at(peer, ns, change.pattern().queue())) {
    const std::string& pattern = change.pattern().pattern();
    if (core::check_stored_pattern(pattern)) refuse_definition();
    change.is_removal() ? parts_.catalog.unbind(*queue, pattern)
                        : parts_.catalog.bind(*queue, pattern);
  }
  return true;
}

// Two queues have one name only if a broker was cut off, or has handed the queue over.
bool CatalogMirror::gives_way(const Queue& queue, BrokerId peer, std::uint64_t stamp) const {
  const BrokerId home = queue.is_remote() ? queue.home : parts_.links.settings().own_id;
  return !queue.is_durable() && std::tie(queue.stamp, home) < std::tie(stamp, peer);
}

bool CatalogMirror::make_way(NamespaceIndex ns, const std::string& name, BrokerId peer,
                             std::uint64_t stamp) {
  Queue* queue = parts_.catalog.find(ns, name);
  if (queue == nullptr) return true;
  if (!gives_way(*queue, peer, stamp)) return false;
  queue = &parts_.catalog.source_of(*queue);
  if (!queue->is_remote()) {
    parts_.warn(fmt::format(
        "the queue {} in memory is dropped, as its name was taken while this broker was cut off",
        queue->full_name()));
  }
  parts_.catalog.drop(*queue, {.lost = true});
  return true;
}

bool CatalogMirror::apply_queue(BrokerId peer, NamespaceIndex ns, const peer::Change& change) {
  const peer::Queue& there = change.queue();
  QueueSettings settings = decode_settings(there.settings());
  if (there.name().empty() || there.name().size() > core::kMaxNameSize ||
      !is_spec_in_memory(settings.spec)) {
    refuse_definition();
  }
  Queue* queue = parts_.catalog.find(ns, there.name());
  if (queue != nullptr && queue->home == peer && queue->id_at_home == there.id()) {
    if (!is_same_kind(queue->spec(), settings.spec)) refuse_definition();
    parts_.catalog.change_settings(*queue, settings);
    return true;
  }

  if (parts_.catalog.uncommitted().has_queue(ns, there.name())) return false;

  // If this broker has jobs for it, they stay, and are forwarded to the new home.
  if (queue != nullptr && gives_way(*queue, peer, change.stamp()) &&
      is_same_kind(queue->spec(), settings.spec) && settings.spec.lifetime() == Lifetime::kMemory) {
    // A peer may have heard of this broker's queue, and not of the other.
    if (!queue->is_remote() && !there.is_adopted()) on_queue_dropped(*queue);
    parts_.before_move(*queue, there.is_adopted());
    set_home(*queue, peer, change.stamp(), there);
    parts_.catalog.change_settings(*queue, settings);
    if (!there.is_adopted()) parts_.catalog.unbind_all(*queue);
    parts_.after_move(*queue);
    return true;
  }
  const std::string dead_name = shown_name(there.name()) + std::string(core::kDeadSuffix);
  if (!make_way(ns, there.name(), peer, change.stamp()) ||
      (settings.spec.has_dead_letter_queue() && !make_way(ns, dead_name, peer, change.stamp())) ||
      parts_.memory.store.open() ||
      parts_.catalog.create({.ns = ns,
                             .name = there.name(),
                             .settings = std::move(settings),
                             .is_evictable = there.is_evictable(),
                             .home = peer},
                            parts_.memory)) {
    return false;
  }
  set_home(*parts_.catalog.find(ns, there.name()), peer, change.stamp(), there);
  return true;
}

bool CatalogMirror::apply_definition(BrokerId peer, NamespaceIndex ns, const peer::Change& change) {
  const Definition definition = read_definition(change.definition());
  Exchanges& exchanges = parts_.catalog.exchanges(ns);
  const DefinitionStamps::Stamp stamp{change.stamp(), change.is_removal()};
  const bool has_home = stamp.time == 0;
  if (!has_home && stamp < stamps_.find({ns, definition.key})) return true;
  const Queue* queue = memory_queue_of(ns, definition);
  if (change.is_removal()) {
    if (revive_if_in_use(ns, definition.key)) return true;
    // A stamp may be left from a durable queue that had this name.
    if (has_home || queue == nullptr) exchanges.unload(definition.key);
  } else {
    const bool is_meant = has_home ? queue != nullptr && queue->home == peer : queue == nullptr;
    if (!is_meant || !exchanges.load_in_memory(definition)) return false;
  }
  if (!has_home) stamps_.set({ns, definition.key}, stamp);
  return true;
}

std::size_t CatalogMirror::drop_queues_of(BrokerId peer) {
  std::size_t count = 0;
  peers_to_refresh_.erase(peer);
  is_applying_ = true;
  for (Queue* queue : parts_.catalog.all()) {
    if (queue->home == peer && !queue->spec().is_dead_letter_queue()) {
      parts_.catalog.drop(*queue, {.lost = true});
      ++count;
    }
  }
  is_applying_ = false;
  return count;
}

void CatalogMirror::adopt(Queue& queue) {
  const BrokerId former_home = queue.home;
  parts_.before_move(queue, /*is_handed_over=*/true);
  set_home(queue, 0, parts_.links.next_stamp(), {});
  queue.former_home = former_home;
  if (queue.dead_letter_queue != nullptr) queue.dead_letter_queue->former_home = former_home;
  peer::Change& change = parts_.links.announce();
  describe_queue(queue, change);
  change.mutable_queue()->set_is_adopted(true);
  // For a new broker, which may never have heard of the queue from its former home.
  for (const Queue* each : {&queue, queue.dead_letter_queue}) {
    if (each == nullptr) continue;
    for (const std::string& pattern : each->patterns) on_pattern(*each, pattern, /*added=*/true);
    for (const Definition& binding : parts_.catalog.exchanges(each->ns()).bindings_to(*each))
      on_definition(each->ns(), binding, /*added=*/true);
  }
}

}  // namespace holler::engine
