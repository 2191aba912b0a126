#include "broker/engine/publish/publish_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"
#include "broker/engine/api/validation.h"

namespace holler::engine {
namespace {

using Source = Publish::Source;
using Retry = Obstacle::Retry;

Error not_stored_durably() {
  return {ErrorCode::kStorage,
          "the shared store has not been reached since this broker started, so this has gone only "
          "to subscribers and to queues in memory"};
}

// The router has checked this too, but the rights may have changed since.
Refusal check_reply_topic(const Submission& from, const OwnedMessage& message) {
  if (message.reply.empty() || !from.user) return std::nullopt;
  return auth::permit_reply_topic(from.user.get(), message.reply);
}

// Whether find_route() looks only at what the two have in common.
bool are_routed_alike(const Publish::Entry& a, const Publish::Entry& b) {
  const OwnedMessage& message = b.message;
  return a.source == b.source && a.source != Source::kExchange && message.reply.empty() &&
         a.message.topic == message.topic && a.message.headers == message.headers &&
         a.message.envelope() == message.envelope() &&
         (!message.options ||
          (message.options->delay == Duration(0) && !message.options->requires_queue));
}

// Its options may be those of other messages too.
void delay_by(Duration delay, OwnedMessage& message) {
  auto options = std::make_shared<core::MessageOptions>(*message.options);
  options->delay_by_exchange(delay);
  message.options = std::move(options);
}

// Nothing but the durable lane deletes a durable queue, so such a route cannot go stale in a batch.
bool may_reuse_route(const Placement& placement, const Publish& batch, std::size_t index) {
  return index + 1 < batch.entries.size() && placement.is_durable() &&
         std::ranges::all_of(placement.queues, &Queue::is_durable) &&
         are_routed_alike(batch.entries[index], batch.entries[index + 1]);
}

}  // namespace

Error too_many_ids() {
  return {ErrorCode::kLimit,
          "the memory for the ids of recent publishes is full; try again later, use a durable "
          "queue, or raise --max-memory"};
}

Error copies_too_large() {
  return {
      ErrorCode::kTooLong,
      "its copies are too large for queues in memory; make them durable, or raise --max-memory"};
}

Obstacle as_the_batch_wants(const Publish& batch, Obstacle obstacle) {
  if (!batch.waits_for_room) {
    obstacle.shortage.reset();
  } else if (obstacle.is_too_large) {
    obstacle.refusal = copies_too_large();
  }
  return obstacle;
}

bool stops_the_batch(const Publish& batch, const Obstacle& obstacle) {
  return !obstacle.refusal || obstacle.shortage ||
         (batch.stops_at_error && obstacle.refusal->code != ErrorCode::kQueueFull);
}

// This is stored, so it must not change. The user is empty without a login.
std::string PublishRunner::id_of(const OwnedMessage& message, const std::string& user) {
  if (!message.options || message.options->id.empty()) return {};
  std::string id;
  id.reserve(user.size() + message.topic.size() + message.options->id.size() + 2);
  id.append(user).append(1, '\n');
  const std::string_view key = message.routing_key();
  // No topic starts with a tab. Different routing keys may have the same topic.
  if (message.exchange() != kTopicExchange || key != message.topic) {
    id += fmt::format("\t{}\t{}\t", message.exchange(), key.size());
  }
  id.append(key).append(1, '\n').append(message.options->id);
  return id;
}

Obstacle PublishRunner::run(const Submission& from, Publish& batch, Progress& progress,
                            RemoteCopies* remote) {
  remote_ = remote;
  if (batch.is_transaction) {
    parts_.lane.work.needs_stable_routes = true;
    const Obstacle obstacle = publish_all_or_none(from, batch, progress);
    parts_.lane.work.needs_stable_routes = false;
    return as_the_batch_wants(batch, obstacle);
  }

  Route route;
  for (; progress.count < batch.entries.size(); ++progress.count) {
    if (parts_.lane.work.is_enough()) return {.retry = Retry::kNextGroup};
    Obstacle obstacle = publish(from, batch, progress, route);
    if (!obstacle) continue;
    obstacle = as_the_batch_wants(batch, std::move(obstacle));
    if (stops_the_batch(batch, obstacle)) return obstacle;
    progress.failures.push_back({progress.count, std::move(obstacle.refusal)});
  }
  return {};
}

Obstacle PublishRunner::publish(const Submission& from, Publish& batch, Progress& progress,
                                Route& route) {
  Publish::Entry& entry = batch.entries[progress.count];
  OwnedMessage& message = entry.message;
  if (entry.source == Source::kRejected) return route_rejected(from.ns, entry);
  if (!std::exchange(route.serves_next, false)) {
    if (Obstacle obstacle = find_agreed_route(from, batch, progress.count, route)) return obstacle;
  }
  const Placement placement = route.placement();
  route.serves_next = !route.needs_peers() && may_reuse_route(placement, batch, progress.count);
  Obstacle if_queues_unknown{route.may_lack_queues ? not_stored_durably() : Refusal()};

  // Before the check for room, because the first copy may be what has filled the queue.
  const std::string id = id_of(message, batch.user);
  Lane& id_lane = placement.is_durable() ? parts_.durable_lane : parts_.memory;
  const bool keeps_id = !id.empty() && (route.to_history || !placement.queues.empty());
  if (keeps_id && is_repeat(from.ns, id, id_lane)) {
    Obstacle obstacle = publish_repeat(entry, route, id, progress);
    return obstacle ? obstacle : if_queues_unknown;
  }
  if (keeps_id && !id_lane.store.has_room_for_id()) return {too_many_ids()};

  Obstacle at_limit = check_limits(from.client, message, placement.queues);
  if (!route.remote.queues.empty() && at_limit.retry == Retry::kNever && !at_limit.shortage) {
    if (Refusal refusal = remote_->reject(progress.count, message)) return {std::move(refusal)};
  }
  if (at_limit) return at_limit;
  if (parts_.eviction.make_room(placement.queues, stored_size(message))) {
    route = {};
    return publish(from, batch, progress, route);
  }
  if (Obstacle obstacle = parts_.admission.check_room(placement, message)) {
    return obstacle;
  }

  if (keeps_id && id_lane.is_durable)
    id_lane.store.remember(from.ns, id, id_lane.now + kRememberIds);
  if (if_queues_unknown) entry.mandatory = false;  // It is refused, and so is not returned as well.
  write(from, entry, route, id, progress);
  return if_queues_unknown;
}

// A shared store may commit although this broker sees a failure, and the copies in memory are then
// not written. So with such a store the id is also remembered wherever there is one of those, and a
// repeat makes up for any that is missing.
void PublishRunner::write(const Submission& from, Publish::Entry& entry, const Route& route,
                          const std::string& id, Progress& progress) {
  const Placement placement = route.placement();
  if (!route.remote.queues.empty())
    remote_->add(progress.count, entry.message, id, route.remote.queues);
  const bool is_id_for_memory =
      !id.empty() && !std::ranges::all_of(placement.queues, &Queue::is_durable) &&
      (!placement.is_durable() ||
       (parts_.durable_lane.store.is_shared() && parts_.memory.store.has_room_for_id()));
  const bool wants_outcome = entry.message.wants_outcome();
  const std::uint64_t seq = parts_.writer.write(entry.message, placement, from.client,
                                                is_id_for_memory ? id : std::string());
  if (wants_outcome) progress.outcomes.push_back({progress.count, placement.queues.size(), seq});
  if (entry.mandatory && placement.queues.empty() && route.remote.queues.empty() &&
      !route.to_history) {
    progress.failures.push_back(
        {progress.count, std::nullopt, std::move(entry.message), route.to_subscribers});
  }
}

Refusal PublishRunner::check_exchange(const Submission& from, const Publish::Entry& entry,
                                      const Exchange* exchange) {
  if (auto refusal = validate(*entry.message.options)) return refusal;
  if (exchange == nullptr) return no_exchange(entry.message.exchange());
  if (exchange->spec.internal) {
    return Error{ErrorCode::kDenied, fmt::format("only exchanges send to the internal exchange {}",
                                                 core::quote(exchange->name))};
  }
  if (!entry.reply_queue.empty() && parts_.catalog.find(from.ns, entry.reply_queue) != nullptr) {
    return core::denial(from.user.get(),
                        "have replies sent to the queue " + core::quote(entry.reply_queue));
  }
  return std::nullopt;
}

Obstacle PublishRunner::find_route(const Submission& from, Publish::Entry& entry, Route& route) {
  OwnedMessage& message = entry.message;
  const Catalog& catalog = parts_.catalog;
  NamespaceCatalog& part = parts_.catalog.in(from.ns);
  const BufferedStore& durable = parts_.durable_lane.store;
  // If a removal is rolled back, a queue that this message was routed to must not have missed it.
  const auto must_wait_if = [this](bool is_provisional) {
    return is_provisional && !parts_.lane.is_durable;
  };
  const bool by_exchange = entry.source == Source::kExchange;
  Exchange* exchange =
      by_exchange ? part.exchanges.find(message.exchange()) : &part.exchanges.topics();
  if (must_wait_if(exchange == nullptr &&
                   durable.changes().has_exchange(from.ns, message.exchange()))) {
    return {.retry = Retry::kInDurableLane};
  }
  if (auto refusal =
          by_exchange ? check_exchange(from, entry, exchange) : check_reply_topic(from, message))
    return {std::move(refusal)};
  Routing::Routes& routes = routing_.find(*exchange, message, from.user.get(), entry.extra_keys);
  if (must_wait_if(routes.is_provisional)) return {.retry = Retry::kInDurableLane};
  if (routes.denial) return {routes.denial};
  if (by_exchange) message.topic = as_topic(message.routing_key());
  if (routes.delay > Duration(0)) delay_by(routes.delay, message);

  route.ns = &part.ns;
  route.queues = &routes.queues;
  route.to_subscribers =
      by_exchange ? routes.is_published : entry.source == Source::kTopicWithHistory;
  // If the topic is no longer kept, a shared store's feed is still the only way to other brokers.
  route.to_history = route.to_subscribers &&
                     ((!by_exchange && durable.is_shared()) || part.rules.is_kept(message.topic));
  route.may_lack_queues =
      catalog.state() != Catalog::State::kKnown &&
      (exchange->name.empty() ? routes.queues.empty() : exchange->lane->is_durable);

  if (entry.source == Source::kTopic && part.rules.was_kept_before_first_read(message.topic)) {
    return {Error{ErrorCode::kStorage,
                  "this came before the shared store was first reached, so it has gone only to "
                  "subscribers; send it again"}};
  }
  // An exchange drops or returns what it cannot route, whether or not that has a delay.
  if (routes.queues.empty() && message.options && !by_exchange) {
    if (auto refusal = check_without_queue(*message.options, message.topic))
      return {std::move(refusal)};
  }
  // A disk that has failed does not come back, so a message that may be routed there is stored
  // nowhere.
  if (route.may_lack_queues && catalog.state() == Catalog::State::kInDoubt) {
    return {durable.failure()};
  }
  if (parts_.cluster.own_id != 0) split_off_remote(routes.queues, entry, route);
  return route.placement().is_durable() ? require_durable_lane() : Obstacle();
}

Obstacle PublishRunner::require_durable_lane() const {
  if (const Refusal& failure = parts_.durable_lane.store.failure()) return {failure};
  return {.retry = parts_.lane.is_durable ? Retry::kNever : Retry::kInDurableLane};
}

void PublishRunner::split_off_remote(std::vector<Queue*>& queues, const Publish::Entry& entry,
                                     Route& route) {
  const OwnedMessage& message = entry.message;
  const bool is_local_topic =
      !route.to_history && message.exchange() == kTopicExchange &&
      std::ranges::any_of(parts_.cluster.local_topics, [&](const std::string& pattern) {
        return core::matches(pattern, message.topic);
      });
  remote_queues_.clear();
  std::erase_if(queues, [&](Queue* queue) {
    // A temporary queue is a subscription, so it gets a local topic only from its own broker.
    if (queue->is_remote() &&
        (!is_local_topic || queue->spec().lifetime() != Lifetime::kTemporary)) {
      remote_queues_.push_back(queue);
    }
    return queue->is_remote();
  });
  route.remote = {
      .queues = remote_queues_,
      .needs_subscribers = entry.mandatory && route.to_subscribers && !route.to_history &&
                           !is_local_topic && queues.empty() && remote_queues_.empty(),
      .has_local_part = !queues.empty() || route.to_subscribers || route.may_lack_queues};
}

Obstacle PublishRunner::find_agreed_route(const Submission& from, Publish& batch, std::size_t index,
                                          Route& route) {
  route.remote = {};
  Obstacle obstacle = find_route(from, batch.entries[index], route);
  if (obstacle.refusal || !route.needs_peers() || (remote_ != nullptr && remote_->covers(index)))
    return obstacle;
  return {.retry = Retry::kInNewRound};
}

std::optional<PublishRunner::RemoteRoute> PublishRunner::find_remote_route(const Submission& from,
                                                                           Publish::Entry& entry) {
  Route route;
  if (find_route(from, entry, route).refusal || route.queues == nullptr) return std::nullopt;
  return route.remote;
}

// A queue in memory that is full now may not be once this group's changes to it have taken effect:
// its consumers may take the jobs that it has yet to get, and the client may have settled one.
bool PublishRunner::may_change_with_commit(const Queue& queue, ClientId client) const {
  return parts_.lane.is_durable && !queue.is_durable() &&
         (queue.reserved.count > 0 || parts_.settler.has_deferred(client));
}

Obstacle PublishRunner::check_limits(ClientId client, const OwnedMessage& message,
                                     const std::vector<Queue*>& queues) {
  Refusal last_refusal;
  std::vector<Queue*> rejecting;
  for (Queue* queue : queues) {
    if (queue->former_home != 0) return {.retry = Retry::kAfterDelay};
    Refusal refusal = parts_.admission.check_limit(*queue, {1, message.payload.size()});
    if (!refusal) continue;
    if (queue->has_fresh_offers()) return {.retry = Retry::kAfterDelay};
    if (may_change_with_commit(*queue, client)) return {.retry = Retry::kNextGroup};
    last_refusal = std::move(refusal);
    rejecting.push_back(queue);
  }
  if (!last_refusal) return {};
  Obstacle obstacle = parts_.dead_letter_router.route_rejected(message, std::move(rejecting));
  return obstacle ? obstacle : Obstacle{std::move(last_refusal)};
}

// The id of a copy in memory that waits for the durable lane's commit is not remembered yet.
bool PublishRunner::is_repeat(NamespaceIndex ns, const std::string& id, Lane& id_lane) const {
  return id_lane.store.remembers(ns, id) ||
         (!id_lane.is_durable && parts_.writer.has_deferred(ns, id));
}

// Each broker knows best whether its own queues in memory have had the message.
Obstacle PublishRunner::publish_repeat(Publish::Entry& entry, const Route& route,
                                       const std::string& id, Progress& progress) {
  const std::size_t index = progress.count;
  const NamespaceIndex ns = route.ns->index;
  std::vector<Queue*> missed = *route.queues;
  std::erase_if(missed, std::mem_fn(&Queue::is_durable));
  if (!missed.empty() &&
      (!parts_.durable_lane.store.is_shared() || parts_.memory.store.remembers(ns, id) ||
       parts_.writer.has_deferred(ns, id) || !parts_.memory.store.has_room_for_id())) {
    missed.clear();
  }
  if (Obstacle obstacle = check_limits(0, entry.message, missed)) return obstacle;
  if (Obstacle obstacle = parts_.admission.check_room({*route.ns, missed}, entry.message))
    return obstacle;
  if (!route.remote.queues.empty()) {
    if (Refusal refusal = remote_->reject(index, entry.message)) return {std::move(refusal)};
    remote_->add(index, entry.message, id, route.remote.queues);
  }
  if (entry.message.wants_outcome()) {
    progress.outcomes.push_back(
        {.index = index, .queues = missed.size(), .is_duplicate = missed.empty()});
  }
  if (!missed.empty()) parts_.writer.write(entry.message, {*route.ns, missed}, /*publisher=*/0, id);
  return {};
}

Obstacle PublishRunner::publish_all_or_none(const Submission& from, Publish& batch,
                                            Progress& progress) {
  for (const Settle& settle : batch.settlements) {
    if (auto refusal = parts_.settler.check_held(from.client, settle)) return {std::move(refusal)};
  }
  if (Obstacle obstacle = admit_all(from, batch)) return obstacle;

  // Remembering the routes could take far more memory than finding them again.
  for (; progress.count < batch.entries.size(); ++progress.count) {
    Publish::Entry& entry = batch.entries[progress.count];
    // It fails only if its exchange was auto-deleted meanwhile, which then had no route for it.
    Route route;
    if (find_route(from, entry, route)) continue;
    // Another broker may have bound a queue meanwhile, which then came too late for it.
    if (remote_ == nullptr) route.remote = {};
    write(from, entry, route, {}, progress);
  }
  for (const Settle& settle : batch.settlements) {
    parts_.settler.settle(parts_.lane, from.client, settle);
  }
  return {};
}

Obstacle PublishRunner::add_up(const Submission& from, Publish& batch, Totals& totals) {
  auto& [added, reached, room] = totals;
  bool needs_durable_lane = false;
  for (std::size_t index = 0; index < batch.entries.size(); ++index) {
    const Publish::Entry& entry = batch.entries[index];
    Route route;
    Obstacle obstacle = find_agreed_route(from, batch, index, route);
    // A later entry may need other brokers, which only the memory lane asks.
    if (obstacle.retry == Retry::kInDurableLane && route.queues != nullptr) {
      needs_durable_lane = true;
      continue;
    }
    if (obstacle) return obstacle;
    if (!route.remote.queues.empty()) {
      if (Refusal refusal = remote_->reject(index, entry.message)) return {std::move(refusal)};
    }
    if (route.may_lack_queues) {
      return {parts_.durable_lane.store.failure().value_or(store_unavailable())};
    }
    room.add(route.placement(), entry.message.size());
    for (Queue* queue : *route.queues) {
      Amount& amount = added[queue];
      if (amount.count++ == 0) reached.push_back(queue);
      amount.bytes += entry.message.payload.size();
    }
  }
  return {.retry = needs_durable_lane ? Retry::kInDurableLane : Retry::kNever};
}

Obstacle PublishRunner::admit_all(const Submission& from, Publish& batch) {
  Totals totals;
  if (Obstacle obstacle = add_up(from, batch, totals)) return obstacle;
  auto& [added, reached, room] = totals;
  for (Queue* queue : reached) {
    Refusal refusal = parts_.admission.check_limit(*queue, added.at(queue));
    if (queue->former_home != 0 || (refusal && queue->has_fresh_offers()))
      return {.retry = Retry::kAfterDelay};
    if (refusal && may_change_with_commit(*queue, from.client)) return {.retry = Retry::kNextGroup};
    if (refusal) return {std::move(refusal)};
  }
  const auto in_memory =
      static_cast<std::size_t>(std::ranges::count(reached, &parts_.memory, &Queue::lane));
  if (in_memory > 0 && parts_.eviction.make_room(reached, room.memory_bytes / in_memory)) {
    return admit_all(from, batch);
  }

  if (!parts_.admission.check_room(room)) return {};
  // It may use the room that its settlements free.
  room.take_off(parts_.durable_lane,
                parts_.settler.room_freed(from.client, batch.settlements, parts_.durable_lane,
                                          room.durable_bytes));
  room.take_off(parts_.memory, parts_.settler.room_freed(from.client, batch.settlements,
                                                         parts_.memory, room.memory_bytes));
  return parts_.admission.check_room(room);
}

Obstacle PublishRunner::route_rejected(NamespaceIndex ns, const Publish::Entry& entry) {
  std::vector<Queue*> rejecting;
  for (const std::string& name : entry.extra_keys) {
    if (Queue* queue = parts_.catalog.find(ns, name)) rejecting.push_back(queue);
  }
  return parts_.dead_letter_router.route_rejected(entry.message, std::move(rejecting));
}

}  // namespace holler::engine
