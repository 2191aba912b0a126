#include "broker/engine/catalog/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"
#include "broker/engine/api/work_queue.h"

namespace holler::engine {
namespace {

using Change = BufferedStore::Change;

// Evictable queues together get a quarter of each cap.
constexpr std::size_t kEvictableShare = 4;
constexpr std::size_t kMaxEvictablePerClient = 32;

Error too_many_evictable(std::string_view who, std::size_t most, std::string_view what) {
  return {ErrorCode::kLimit,
          fmt::format("without a right to queues, {} may have {} {}", who, most, what)};
}

// The cap on queues covers settings of the usual size.
std::size_t cost_of_settings(const std::string& encoded) {
  constexpr std::size_t kUsualSize = 96;
  return encoded.size() > kUsualSize ? 3 * encoded.size() : 0;
}

}  // namespace

Catalog::Catalog(Lane& memory, Lane& durable_lane, const Caps& caps, std::size_t memory_limit,
                 core::NamespaceTable& namespaces, OnDrop on_drop)
    : durable_lane_(durable_lane),
      caps_(caps),
      on_drop_(std::move(on_drop)),
      namespaces_(namespaces),
      totals_(caps, memory_limit),
      common_{memory, durable_lane} {}

NamespaceCatalog& Catalog::add_part(NamespaceIndex ns) {
  if (parts_.size() <= ns) parts_.resize(std::size_t{ns} + 1);
  parts_[ns] = std::make_unique<NamespaceCatalog>(namespaces_.at(ns), totals_, common_);
  return *parts_[ns];
}

std::vector<NamespaceCatalog*> Catalog::parts() {
  std::vector<NamespaceCatalog*> made;
  for (const auto& part : parts_) {
    if (part) made.push_back(part.get());
  }
  return made;
}

void Catalog::committed() {
  for (const NamespaceIndex ns : std::exchange(common_.with_undoable_removals, {}))
    exchanges(ns).committed();
}

void Catalog::restore_memory_part() {
  for (const NamespaceIndex ns : std::exchange(common_.with_undoable_removals, {}))
    exchanges(ns).restore_memory_part();
}

void Catalog::set_state(State state) {
  const bool wants_all = state != State::kKnown;
  if (wants_all == (std::exchange(state_, state) != State::kKnown)) return;
  durable_lane_.events.push_back(
      {0, PatternChanged{.pattern = "#", .added = wants_all, .ns = std::nullopt}});
}

Queue* Catalog::find_durable(QueueId id) {
  const auto found = durable_by_id_.find(id);
  return found == durable_by_id_.end() ? nullptr : found->second;
}

Queue* Catalog::find_in_memory(QueueId id) {
  const auto found = in_memory_by_id_.find(id);
  return found == in_memory_by_id_.end() ? nullptr : found->second;
}

Queue* Catalog::find_at(BrokerId home, NamespaceIndex ns, std::string_view name) {
  Queue* queue = find(ns, name);
  return queue != nullptr && queue->home == home ? queue : nullptr;
}

Queue& Catalog::source_of(Queue& queue) {
  if (!queue.spec().is_dead_letter_queue()) return queue;
  Queue* source =
      find(queue.ns(), queue.name.substr(0, queue.name.size() - core::kDeadSuffix.size()));
  return source != nullptr && source->dead_letter_queue == &queue ? *source : queue;
}

bool Catalog::has_remote_queues() const {
  return std::ranges::any_of(in_memory_by_id_,
                             [](const auto& each) { return each.second->is_remote(); });
}

std::vector<Queue*> Catalog::all() {
  std::vector<Queue*> found;
  found.reserve(size());
  for (const NamespaceCatalog* part : parts()) {
    for (const auto& [name, queue] : part->queues) found.push_back(queue.get());
  }
  return found;
}

std::vector<Queue*> Catalog::all(NamespaceIndex ns) {
  std::vector<Queue*> found;
  found.reserve(in(ns).queues.size());
  for (const auto& [name, queue] : in(ns).queues) found.push_back(queue.get());
  return found;
}

std::vector<Queue*> Catalog::temporaries_of(ClientId client) const {
  std::vector<Queue*> found;
  for (auto next = temporaries_by_owner_.lower_bound({client, nullptr});
       next != temporaries_by_owner_.end() && next->first == client; ++next) {
    if (!next->second->spec().is_dead_letter_queue()) found.push_back(next->second);
  }
  return found;
}

Refusal Catalog::check_room(const NewQueue& queue) {
  const NamespaceCatalog& part = in(queue.ns);
  if (auto refusal = part.check_max_queues()) return refusal;
  if (size() - dead_letter_queue_count_ >= caps_.queues) return too_many("queues", caps_.queues);
  if (auto refusal = part.share.check(CatalogItem::kPatterns, queue.needs_pattern ? 1 : 0))
    return refusal;
  if (auto refusal = part.share.check(CatalogItem::kDefinitionBytes,
                                      cost_of_settings(encode(queue.settings)))) {
    return refusal;
  }
  if (!queue.is_evictable) return std::nullopt;

  if (const std::size_t most = caps_.queues / kEvictableShare; evictable_.size() >= most) {
    return too_many_evictable("all users together", most, "queues");
  }
  std::size_t owned = 0;
  for (const Queue* each : temporaries_of(queue.client)) owned += each->is_evictable ? 1 : 0;
  if (owned < kMaxEvictablePerClient) return std::nullopt;
  return too_many_evictable("a connection", kMaxEvictablePerClient, "queues");
}

Refusal Catalog::create(NewQueue queue, Lane& lane) {
  const std::string name = shown_name(queue.name);
  if (name != queue.name) queue.settings.declared_name = queue.name;
  const QueueSpec& spec = queue.settings.spec;
  const std::string dead_name = name + std::string(core::kDeadSuffix);
  if (const Queue* other = spec.has_dead_letter_queue() ? find(queue.ns, dead_name) : nullptr) {
    return Error{ErrorCode::kConflict,
                 fmt::format("the queue {} has the name that its dead letters need", other->name)};
  }
  if (auto refusal = queue.home == 0 ? check_room(queue) : Refusal()) return refusal;
  if (common_.observer != nullptr && !lane.is_durable && queue.home == 0) {
    if (auto refusal = common_.observer->check_addition()) return refusal;
  }

  Queue* dead = spec.has_dead_letter_queue()
                    ? &add_new(dead_name, {dead_letter_spec_of(spec)}, nullptr, queue, lane)
                    : nullptr;
  Queue& made = add_new(name, queue.settings, dead, queue, lane);
  if (is_observed(made)) common_.observer->on_queue_created(made);
  return std::nullopt;
}

Queue& Catalog::add_new(std::string name, const QueueSettings& settings, Queue* dead_letter_queue,
                        const NewQueue& wanted, Lane& lane) {
  QueueRecord record;
  record.name = std::move(name);
  if (lane.store.records_catalog()) lane.store.changes().add_name(wanted.ns, record.name);
  record.settings = encode(settings);
  record.dead_letters = dead_letter_queue != nullptr ? dead_letter_queue->id : 0;
  record.counts_bytes = settings.spec.overflow.max_bytes.has_value() || wanted.is_evictable;
  const auto write = [&](store::Store& store) {
    record.namespace_id = lane.store.namespace_ids().find_or_create(store, wanted.ns);
    record.id = store.jobs().create_queue(record);
  };
  lane.is_durable ? lane.store.change_catalog(Change::kAddition, write) : lane.store.call(write);

  Queue& queue = load(wanted.ns, record, lane);
  queue.dead_letter_queue = dead_letter_queue;
  queue.home = wanted.home;
  if (queue.is_remote()) {
    queue.owner = kFirstRemoteClient;  // No client has this id.
  } else if (settings.spec.lifetime() == Lifetime::kTemporary) {
    queue.owner = wanted.client;
    temporaries_by_owner_.emplace(queue.owner, &queue);
  }
  queue.is_evictable = wanted.is_evictable;
  if (queue.is_evictable) evictable_[queue.id] = &queue;
  return queue;
}

Queue& Catalog::load(NamespaceIndex ns, const QueueRecord& record, Lane& lane) {
  NamespaceCatalog& part = in(ns);
  Queue* queue = lane.is_durable ? find_durable(record.id) : nullptr;
  if (queue == nullptr) {
    auto made = std::make_unique<Queue>();
    queue = made.get();
    queue->id = record.id;
    queue->name = record.name;
    queue->parent = &part.ns;
    queue->lane = &lane;
    if (!lane.is_durable) queue->created_in_durable_call = durable_lane_.store.calls_finished() + 1;
    set_settings(*queue, record.settings);
    if (queue->spec().is_dead_letter_queue()) {
      ++dead_letter_queue_count_;
      ++part.dead_letter_queue_count;
    }
    (lane.is_durable ? durable_by_id_ : in_memory_by_id_)[record.id] = queue;
    part.queues.emplace(queue->name, std::move(made));
    part.ns.queues = part.queues.size();
  } else {
    set_settings(*queue, record.settings);
  }
  if (queue->patterns == record.patterns) return *queue;

  const std::unordered_set<std::string_view> wanted(record.patterns.begin(), record.patterns.end());
  for (const std::string& pattern : queue->patterns) {
    if (!wanted.contains(pattern)) remove_pattern(*queue, pattern);
  }
  for (const std::string& pattern : record.patterns) {
    if (!part.patterns.contains(*queue, pattern)) add_pattern(*queue, pattern);
  }
  queue->patterns = record.patterns;
  return *queue;
}

QueueRecord Catalog::record_of(const Queue& queue) {
  QueueRecord record;
  record.id = queue.id;
  record.name = queue.name;
  record.settings = encode(*queue.settings);
  record.dead_letters = queue.dead_letter_queue != nullptr ? queue.dead_letter_queue->id : 0;
  record.counts_bytes = queue.spec().overflow.max_bytes.has_value();
  record.patterns = queue.patterns;
  return record;
}

void Catalog::set_settings(Queue& queue, const std::string& encoded) {
  const auto before = std::exchange(queue.settings, settings_pool_.get(encoded));
  if (before && before != queue.settings) {
    queue.hints = {};
    queue.wake();
  }
  CatalogShare& share = in(queue.ns()).share;
  share.remove(CatalogItem::kDefinitionBytes, queue.settings_cost);
  queue.settings_cost = static_cast<std::uint32_t>(cost_of_settings(encoded));
  share.add(CatalogItem::kDefinitionBytes, queue.settings_cost);
}

Refusal Catalog::change_settings(Queue& queue, const QueueSettings& settings) {
  const std::string encoded = encode(settings);
  if (!queue.is_remote()) {
    const CatalogShare& share = in(queue.ns()).share;
    if (auto refusal = share.check(CatalogItem::kDefinitionBytes, cost_of_settings(encoded)))
      return refusal;
  }
  if (auto refusal = is_observed(queue) ? common_.observer->check_addition() : Refusal())
    return refusal;
  store_settings(queue, encoded);
  if (Queue* dead = queue.dead_letter_queue) {
    store_settings(*dead, encode({dead_letter_spec_of(queue.spec())}));
  }
  queue.has_logged_denial = false;
  if (is_observed(queue)) common_.observer->on_settings_changed(queue);
  return std::nullopt;
}

void Catalog::store_settings(Queue& queue, const std::string& encoded) {
  set_settings(queue, encoded);
  const QueueRecord record = record_of(queue);
  queue.store().change_catalog(Change::kAddition,
                               [&](store::Store& store) { store.jobs().update_queue(record); });
}

Refusal Catalog::check_room_for_pattern(const Queue& queue) {
  if (auto refusal = in(queue.ns()).share.check(CatalogItem::kPatterns)) return refusal;
  if (const std::size_t most = caps_.bindings / kEvictableShare;
      queue.is_evictable && evictable_pattern_count_ >= most) {
    return too_many_evictable("all users together", most, "patterns");
  }
  return is_observed(queue) ? common_.observer->check_addition() : Refusal();
}

Refusal Catalog::bind(Queue& queue, const std::string& pattern) {
  // First, since the pattern may be left from a commit that failed.
  if (queue.store().failure()) return queue.store().failure();
  if (in(queue.ns()).patterns.contains(queue, pattern)) return std::nullopt;
  if (auto refusal = queue.is_remote() ? Refusal() : check_room_for_pattern(queue)) return refusal;
  queue.store().change_catalog(Change::kAddition,
                               [&](store::Store& store) { store.jobs().bind(queue.id, pattern); });
  queue.patterns.push_back(pattern);
  add_pattern(queue, pattern);
  if (is_observed(queue)) common_.observer->on_pattern(queue, pattern, /*added=*/true);
  return std::nullopt;
}

Refusal Catalog::unbind(Queue& queue, const std::string& pattern) {
  if (!in(queue.ns()).patterns.contains(queue, pattern)) {
    if (auto malformed = core::check_pattern(pattern)) return malformed;
    return Error{ErrorCode::kNotSubscribed,
                 fmt::format("the queue {} has no pattern {}", queue.name, pattern)};
  }
  queue.store().change_catalog(
      Change::kRemoval, [&](store::Store& store) { store.jobs().unbind(queue.id, pattern); });
  remove_pattern(queue, pattern);
  if (is_observed(queue)) common_.observer->on_pattern(queue, pattern, /*added=*/false);
  std::erase(queue.patterns, pattern);
  return std::nullopt;
}

void Catalog::unbind_all(Queue& queue) {
  for (const std::string& pattern : std::exchange(queue.patterns, {}))
    remove_pattern(queue, pattern);
  exchanges(queue.ns()).unbind_all(queue);
}

void Catalog::drop(Queue& queue, const ConsumerEnded& why) {
  // The store first, for both queues: it may throw, and other commands may run during the call.
  const auto write = [&](store::Store& store) {
    store.jobs().drop_queue(queue.id);
    if (queue.dead_letter_queue != nullptr) store.jobs().drop_queue(queue.dead_letter_queue->id);
  };
  queue.is_durable() ? queue.store().change_catalog(Change::kRemoval, write)
                     : queue.store().call(write);

  if (is_observed(queue)) common_.observer->on_queue_dropped(queue);
  for (Queue* each : {&queue, queue.dead_letter_queue}) {
    if (each == nullptr) continue;
    each->is_dropped = true;
    if (each->store().records_catalog()) each->store().changes().add_name(each->ns(), each->name);
    on_drop_(*each, why);
    each->lane->schedule.remove(*each);
    each->store().forget(each->id);
    for (const std::string& pattern : each->patterns) remove_pattern(*each, pattern);
    exchanges(each->ns()).unbind_all(*each);
    unlist(*each);
  }
}

void Catalog::unlist(Queue& queue) {
  NamespaceCatalog& part = in(queue.ns());
  part.share.remove(CatalogItem::kDefinitionBytes, queue.settings_cost);
  if (queue.spec().is_dead_letter_queue()) {
    --dead_letter_queue_count_;
    --part.dead_letter_queue_count;
  }
  (queue.is_durable() ? durable_by_id_ : in_memory_by_id_).erase(queue.id);
  if (queue.is_evictable) evictable_.erase(queue.id);
  temporaries_by_owner_.erase({queue.owner, &queue});
  dropped_queues_.push_back(std::move(part.queues.extract(queue.name).mapped()));
  part.ns.queues = part.queues.size();
}

void Catalog::free_dropped(bool is_durable_group_running) {
  std::erase_if(dropped_queues_, [&](const auto& queue) {
    return !is_durable_group_running ||
           queue->created_in_durable_call > durable_lane_.store.calls_finished();
  });
}

void Catalog::add_pattern(Queue& queue, const std::string& pattern) {
  in(queue.ns()).patterns.add(queue, pattern);
  in(queue.ns()).share.add(CatalogItem::kPatterns);
  if (queue.is_evictable) ++evictable_pattern_count_;
  queue.lane->events.push_back(
      {0, PatternChanged{.pattern = pattern, .added = true, .ns = queue.ns()}});
}

void Catalog::remove_pattern(Queue& queue, const std::string& pattern) {
  if (queue.store().records_catalog())
    queue.store().changes().add_removed_pattern(queue.ns(), pattern);
  in(queue.ns()).patterns.remove(queue, pattern);
  in(queue.ns()).share.remove(CatalogItem::kPatterns);
  if (queue.is_evictable) --evictable_pattern_count_;
  queue.lane->events.push_back({0, PatternChanged{.pattern = pattern, .ns = queue.ns()}});
}

}  // namespace holler::engine
