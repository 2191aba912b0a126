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
                 OnDrop on_drop)
    : durable_lane_(durable_lane),
      caps_(caps),
      on_drop_(std::move(on_drop)),
      exchanges_(memory, durable_lane, std::bind_front(&Catalog::find, this), caps.bindings,
                 std::min(kMaxDefinitionBytes, memory_limit / 3 * 2)),
      rules_(durable_lane, caps.rules) {}

void Catalog::set_observer(CatalogObserver& observer) {
  observer_ = &observer;
  exchanges_.set_observer(observer);
}

void Catalog::set_state(State state) {
  const bool wants_all = state != State::kKnown;
  if (wants_all == (std::exchange(state_, state) != State::kKnown)) return;
  durable_lane_.events.push_back({0, PatternChanged{.pattern = "#", .added = wants_all}});
}

Queue* Catalog::find(std::string_view name) {
  auto found = queues_.find(name);
  if (found == queues_.end()) found = queues_.find(shown_name(name));
  if (found == queues_.end()) found = queues_.find(former_shown_name(name));
  return found == queues_.end() ? nullptr : found->second.get();
}

Queue* Catalog::find_durable(QueueId id) {
  const auto found = durable_by_id_.find(id);
  return found == durable_by_id_.end() ? nullptr : found->second;
}

Queue* Catalog::find_in_memory(QueueId id) {
  const auto found = in_memory_by_id_.find(id);
  return found == in_memory_by_id_.end() ? nullptr : found->second;
}

Queue* Catalog::find_at(BrokerId home, std::string_view name) {
  Queue* queue = find(name);
  return queue != nullptr && queue->home == home ? queue : nullptr;
}

Queue& Catalog::source_of(Queue& queue) {
  if (!queue.spec().is_dead_letter_queue()) return queue;
  Queue* source = find(queue.name.substr(0, queue.name.size() - core::kDeadSuffix.size()));
  return source != nullptr && source->dead_letter_queue == &queue ? *source : queue;
}

bool Catalog::has_remote_queues() const {
  return std::ranges::any_of(in_memory_by_id_,
                             [](const auto& each) { return each.second->is_remote(); });
}

std::vector<Queue*> Catalog::all() {
  std::vector<Queue*> found;
  found.reserve(queues_.size());
  for (const auto& [name, queue] : queues_) found.push_back(queue.get());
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

const std::vector<core::TopicMap::Target>& Catalog::match(std::string_view topic) {
  patterns_.match(topic, targets_);
  return targets_;
}

Refusal Catalog::check_room(const NewQueue& queue) const {
  if (queues_.size() - dead_letter_queue_count_ >= caps_.queues) {
    return too_many("queues", caps_.queues);
  }
  if (queue.needs_pattern && pattern_count_ >= caps_.bindings) {
    return too_many("patterns in its queues", caps_.bindings);
  }
  if (auto refusal = exchanges_.check_room(cost_of_settings(encode(queue.settings)))) {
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
  if (const Queue* other = spec.has_dead_letter_queue() ? find(dead_name) : nullptr) {
    return Error{ErrorCode::kConflict,
                 fmt::format("the queue {} has the name that its dead letters need", other->name)};
  }
  if (auto refusal = queue.home == 0 ? check_room(queue) : Refusal()) return refusal;
  if (observer_ != nullptr && !lane.is_durable && queue.home == 0) {
    if (auto refusal = observer_->check_addition()) return refusal;
  }

  Queue* dead = spec.has_dead_letter_queue()
                    ? &add_new(dead_name, {dead_letter_spec_of(spec)}, nullptr, queue, lane)
                    : nullptr;
  Queue& made = add_new(name, queue.settings, dead, queue, lane);
  if (is_observed(made)) observer_->on_queue_created(made);
  return std::nullopt;
}

Queue& Catalog::add_new(std::string name, const QueueSettings& settings, Queue* dead_letter_queue,
                        const NewQueue& wanted, Lane& lane) {
  QueueRecord record;
  record.name = std::move(name);
  if (lane.store.records_catalog()) lane.store.changes().add_name(record.name);
  record.settings = encode(settings);
  record.dead_letters = dead_letter_queue != nullptr ? dead_letter_queue->id : 0;
  record.counts_bytes = settings.spec.overflow.max_bytes.has_value() || wanted.is_evictable;
  const auto write = [&](store::Store& store) { record.id = store.jobs().create_queue(record); };
  lane.is_durable ? lane.store.change_catalog(Change::kAddition, write) : lane.store.call(write);

  Queue& queue = load(record, lane);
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

Queue& Catalog::load(const QueueRecord& record, Lane& lane) {
  Queue* queue = lane.is_durable ? find_durable(record.id) : nullptr;
  if (queue == nullptr) {
    auto made = std::make_unique<Queue>();
    queue = made.get();
    queue->id = record.id;
    queue->name = record.name;
    queue->lane = &lane;
    if (!lane.is_durable) queue->created_in_durable_call = durable_lane_.store.calls_finished() + 1;
    set_settings(*queue, record.settings);
    if (queue->spec().is_dead_letter_queue()) ++dead_letter_queue_count_;
    (lane.is_durable ? durable_by_id_ : in_memory_by_id_)[record.id] = queue;
    queues_.emplace(queue->name, std::move(made));
  } else {
    set_settings(*queue, record.settings);
  }
  if (queue->patterns == record.patterns) return *queue;

  const std::unordered_set<std::string_view> wanted(record.patterns.begin(), record.patterns.end());
  for (const std::string& pattern : queue->patterns) {
    if (!wanted.contains(pattern)) remove_pattern(*queue, pattern);
  }
  for (const std::string& pattern : record.patterns) {
    if (!patterns_.contains(*queue, pattern)) add_pattern(*queue, pattern);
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
  const std::size_t cost = cost_of_settings(encoded);
  exchanges_.resize_definitions(
      std::exchange(queue.settings_cost, static_cast<std::uint32_t>(cost)), cost);
}

Refusal Catalog::change_settings(Queue& queue, const QueueSettings& settings) {
  const std::string encoded = encode(settings);
  if (!queue.is_remote()) {
    if (auto refusal = exchanges_.check_room(cost_of_settings(encoded))) return refusal;
  }
  if (auto refusal = is_observed(queue) ? observer_->check_addition() : Refusal()) return refusal;
  store_settings(queue, encoded);
  if (Queue* dead = queue.dead_letter_queue) {
    store_settings(*dead, encode({dead_letter_spec_of(queue.spec())}));
  }
  queue.has_logged_denial = false;
  if (is_observed(queue)) observer_->on_settings_changed(queue);
  return std::nullopt;
}

void Catalog::store_settings(Queue& queue, const std::string& encoded) {
  set_settings(queue, encoded);
  const QueueRecord record = record_of(queue);
  queue.store().change_catalog(Change::kAddition,
                               [&](store::Store& store) { store.jobs().update_queue(record); });
}

Refusal Catalog::check_room_for_pattern(const Queue& queue) const {
  if (pattern_count_ >= caps_.bindings) return too_many("patterns in its queues", caps_.bindings);
  if (const std::size_t most = caps_.bindings / kEvictableShare;
      queue.is_evictable && evictable_pattern_count_ >= most) {
    return too_many_evictable("all users together", most, "patterns");
  }
  return is_observed(queue) ? observer_->check_addition() : Refusal();
}

Refusal Catalog::bind(Queue& queue, const std::string& pattern) {
  // First, since the pattern may be left from a commit that failed.
  if (queue.store().failure()) return queue.store().failure();
  if (patterns_.contains(queue, pattern)) return std::nullopt;
  if (auto refusal = queue.is_remote() ? Refusal() : check_room_for_pattern(queue)) return refusal;
  queue.store().change_catalog(Change::kAddition,
                               [&](store::Store& store) { store.jobs().bind(queue.id, pattern); });
  queue.patterns.push_back(pattern);
  add_pattern(queue, pattern);
  if (is_observed(queue)) observer_->on_pattern(queue, pattern, /*added=*/true);
  return std::nullopt;
}

Refusal Catalog::unbind(Queue& queue, const std::string& pattern) {
  if (!patterns_.contains(queue, pattern)) {
    if (auto malformed = core::check_pattern(pattern)) return malformed;
    return Error{ErrorCode::kNotSubscribed,
                 fmt::format("the queue {} has no pattern {}", queue.name, pattern)};
  }
  queue.store().change_catalog(
      Change::kRemoval, [&](store::Store& store) { store.jobs().unbind(queue.id, pattern); });
  remove_pattern(queue, pattern);
  if (is_observed(queue)) observer_->on_pattern(queue, pattern, /*added=*/false);
  std::erase(queue.patterns, pattern);
  return std::nullopt;
}

void Catalog::unbind_all(Queue& queue) {
  for (const std::string& pattern : std::exchange(queue.patterns, {}))
    remove_pattern(queue, pattern);
  exchanges_.unbind_all(queue);
}

void Catalog::drop(Queue& queue, const ConsumerEnded& why) {
  // The store first, for both queues: it may throw, and other commands may run during the call.
  const auto write = [&](store::Store& store) {
    store.jobs().drop_queue(queue.id);
    if (queue.dead_letter_queue != nullptr) store.jobs().drop_queue(queue.dead_letter_queue->id);
  };
  queue.is_durable() ? queue.store().change_catalog(Change::kRemoval, write)
                     : queue.store().call(write);

  if (is_observed(queue)) observer_->on_queue_dropped(queue);
  for (Queue* each : {&queue, queue.dead_letter_queue}) {
    if (each == nullptr) continue;
    each->is_dropped = true;
    if (each->store().records_catalog()) each->store().changes().add_name(each->name);
    on_drop_(*each, why);
    each->lane->schedule.remove(*each);
    each->store().forget(each->id);
    for (const std::string& pattern : each->patterns) remove_pattern(*each, pattern);
    exchanges_.unbind_all(*each);
    exchanges_.resize_definitions(each->settings_cost, 0);
    if (each->spec().is_dead_letter_queue()) --dead_letter_queue_count_;
    (each->is_durable() ? durable_by_id_ : in_memory_by_id_).erase(each->id);
    if (each->is_evictable) evictable_.erase(each->id);
    temporaries_by_owner_.erase({each->owner, each});
    dropped_queues_.push_back(std::move(queues_.extract(each->name).mapped()));
  }
}

void Catalog::free_dropped(bool is_durable_group_running) {
  std::erase_if(dropped_queues_, [&](const auto& queue) {
    return !is_durable_group_running ||
           queue->created_in_durable_call > durable_lane_.store.calls_finished();
  });
}

void Catalog::add_pattern(Queue& queue, const std::string& pattern) {
  patterns_.add(queue, pattern);
  ++pattern_count_;
  if (queue.is_evictable) ++evictable_pattern_count_;
  queue.lane->events.push_back({0, PatternChanged{.pattern = pattern, .added = true}});
}

void Catalog::remove_pattern(Queue& queue, const std::string& pattern) {
  if (queue.store().records_catalog()) queue.store().changes().add_removed_pattern(pattern);
  patterns_.remove(queue, pattern);
  --pattern_count_;
  if (queue.is_evictable) --evictable_pattern_count_;
  queue.lane->events.push_back({0, PatternChanged{.pattern = pattern}});
}

}  // namespace holler::engine
