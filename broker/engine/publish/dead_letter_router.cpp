#include "broker/engine/publish/dead_letter_router.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/engine/api/names.h"

namespace holler::engine {
namespace {

constexpr std::size_t kMaxDeaths = 64;
// What a dead letter for subscribers takes besides its size.
constexpr std::size_t kLiveOverhead = sizeof(Event) + sizeof(core::MessageOptions) + sizeof(Death);

// The envelope with which the queue sends it to its dead-letter exchange.
Envelope dead_letter_envelope(Envelope envelope, const Queue& queue, Death::Reason reason,
                              Time now) {
  std::vector<Death>& deaths = envelope.deaths;
  const auto same_cause = std::ranges::find_if(deaths, [&](const Death& death) {
    return death.queue == queue.declared_name() && death.reason == reason;
  });
  if (same_cause != deaths.end()) {
    ++same_cause->count;
    std::rotate(deaths.begin(), same_cause, same_cause + 1);
  } else {
    Death death{std::string(queue.declared_name()),
                reason,
                1,
                deaths.empty(),
                now,
                envelope.exchange,
                envelope.key,
                envelope.expiration};
    if (deaths.size() >= kMaxDeaths) deaths.resize(kMaxDeaths - 1);
    deaths.insert(deaths.begin(), std::move(death));
  }
  const QueueSpec::DeadLetters& target = queue.spec().dead_letters;
  envelope.exchange = target.exchange;
  if (target.key) envelope.key = *target.key;
  envelope.expiration.reset();
  envelope.delay = {};
  return envelope;
}

// A cycle of dead letters is stopped unless a consumer's rejection is part of it.
bool would_cycle(const std::vector<Death>& deaths, const Queue& queue) {
  for (const Death& death : deaths) {
    if (death.reason == Death::Reason::kRejected) return false;
    if (queue.spec().has_dead_letter_exchange() && death.queue == queue.declared_name()) {
      return true;
    }
  }
  return deaths.size() >= kMaxDeaths;  // The oldest may have been forgotten.
}

// A message keeps the extra keys that it was published with until a queue gives it a new key.
std::vector<std::string> extra_keys_of(const Envelope& envelope, FieldsReader read_fields) {
  std::vector<std::string> keys;
  const auto has_other_key = [&](const Death& death) { return death.key != envelope.key; };
  if (read_fields == nullptr || std::ranges::any_of(envelope.deaths, has_other_key)) return keys;
  for (Field& field : read_fields(envelope.properties)) {
    if (field.name == kExtraKeyField && field.value) keys.push_back(std::move(*field.value));
  }
  return keys;
}

}  // namespace

void DeadLetterRouter::route_pending() {
  // It is a member so that roll_back() finds it if the store throws.
  while ((current_letter_ = parts_.dead_letters.take_pending(parts_.lane))) route(*current_letter_);
}

void DeadLetterRouter::route(DeadLetter& letter) {
  Queue& from = *letter.queue;
  if (!letter.message) {
    std::optional<Job> job = from.store().read(from.id, letter.job);
    if (!job) {
      DeadLetters::return_damaged(letter);
      return;
    }
    letter.message = std::move(job->message);
  }
  Plan plan = make_plan(*letter.message, {&from}, letter.reason);
  if (plan.needs_durable_lane) {
    parts_.dead_letters.pass_to_durable_lane(std::move(letter));
    return;
  }
  if (!may_move(letter, letter.message->size(), plan)) {
    parts_.dead_letters.keep_stuck(letter);
    return;
  }
  write_copies(*std::exchange(letter.message, {}), plan);
  if (from.lane == &parts_.lane) {
    parts_.dead_letters.finish(letter);
  } else {
    awaiting_commit_.push_back(std::move(letter));
  }
}

// The publisher is refused and keeps the message, so copies that a queue cannot have are left out.
Obstacle DeadLetterRouter::route_rejected(const OwnedMessage& message,
                                          std::vector<Queue*> rejecting) {
  std::erase_if(rejecting, std::not_fn(&Queue::dead_letters_what_it_rejects));
  if (rejecting.empty()) return {};
  Plan plan = make_plan(message, rejecting, Death::Reason::kOverflow);
  if (plan.needs_durable_lane) return {.retry = Obstacle::Retry::kInDurableLane};
  if (plan.live_bytes > std::max(parts_.admission.memory_limit(), 2 * message.size())) {
    return {.refusal = Error{ErrorCode::kQueueFull,
                             "too many queues reject this message and would publish it"},
            .is_too_large = true};
  }
  if (exceeds_live_limit(plan)) return {.retry = Obstacle::Retry::kNextGroup};
  Obstacle obstacle = parts_.admission.check_room(plan.room);
  if (!obstacle) write_copies(message, plan);
  return obstacle;
}

DeadLetterRouter::Plan DeadLetterRouter::make_plan(const OwnedMessage& message,
                                                   const std::vector<Queue*>& from,
                                                   Death::Reason reason) {
  Plan plan;
  const Envelope first = message.envelope() != nullptr
                             ? *message.envelope()
                             : Envelope{std::string(kTopicExchange), message.topic};
  for (Queue* queue : from) {
    plan.hops.push_back({queue, dead_letter_envelope(first, *queue, reason, parts_.lane.now)});
    if (reason == Death::Reason::kOverflow) plan.rejecting_queues.insert(queue);
  }
  // More hops are added meanwhile.
  for (std::size_t at = 0; at < plan.hops.size() && !plan.needs_durable_lane; ++at) {
    plan_hop(plan, plan.hops[at], message);
  }
  return plan;
}

void DeadLetterRouter::plan_hop(Plan& plan, Hop& hop, const OwnedMessage& message) {
  const Routing::Routes* routes = find_routes(hop, message);
  const BufferedStore& durable = parts_.durable_lane.store;
  if (routes != nullptr) {
    hop.delay = routes->delay;
    hop.to_subscribers = routes->is_published;
    hop.to_history =
        routes->is_published && parts_.catalog.rules(hop.from->ns()).is_kept(hop.envelope.key);
  }
  // A durable queue whose removal is rolled back must not have missed it.
  const bool is_durable =
      routes == nullptr
          ? durable.changes().has_exchange(hop.from->ns(), hop.envelope.exchange)
          : routes->is_provisional ||
                Placement{*hop.from->parent, routes->queues, false, hop.to_history}.is_durable();
  plan.needs_durable_lane = is_durable && !parts_.lane.is_durable;
  if (routes == nullptr || plan.needs_durable_lane) return;

  plan.is_blocked |= routes->denial.has_value();
  if (hop.to_history && durable.failure()) {
    plan.is_blocked = true;
    hop.to_subscribers = hop.to_history = false;
  }
  for (Queue* queue : routes->queues) {
    if (plan_copy(plan, *queue, hop.envelope, message.payload.size())) hop.queues.push_back(queue);
  }
  const std::size_t size = message.size() -
                           (message.envelope() != nullptr ? message.envelope()->size() : 0) +
                           hop.envelope.size();
  plan.room.add(hop.placement(), size);
  if (hop.to_subscribers) plan.live_bytes += size + kLiveOverhead;
  plan.is_stored |= hop.to_history || !hop.queues.empty();
}

const Routing::Routes* DeadLetterRouter::find_routes(Hop& hop, const OwnedMessage& message) {
  Exchange* exchange = parts_.catalog.exchanges(hop.from->ns()).find(hop.envelope.exchange);
  if (exchange == nullptr) return nullptr;
  Queue& from = *hop.from;
  hop.sender = declarer_of(from, parts_.find_user);
  std::vector<std::string> extra_keys;
  if (!from.spec().dead_letters.key) extra_keys = extra_keys_of(hop.envelope, parts_.read_fields);

  const OwnedMessage without_payload{.headers = message.headers,
                                     .options = core::options_with(hop.envelope)};
  const Routing::Routes& routes =
      routing_.find(*exchange, without_payload, hop.sender.get(), extra_keys);
  if (routes.denial && !std::exchange(from.has_logged_denial, true)) {
    parts_.warn(fmt::format("dead letters of the queue {} cannot be passed on: {}",
                            from.full_name(), routes.denial->text));
  }
  return &routes;
}

bool DeadLetterRouter::plan_copy(Plan& plan, Queue& queue, const Envelope& envelope,
                                 std::size_t bytes) {
  if (plan.rejecting_queues.contains(&queue) || would_cycle(envelope.deaths, queue)) return false;
  if (!queue.store().is_usable()) {
    plan.is_blocked = true;
    return false;
  }
  Amount& added = plan.added[&queue];
  const Amount more{added.count + 1, added.bytes + bytes};
  // The target's own stuck dead letters do not count, or two queues could wait for each other.
  if (!parts_.admission.check_limit(queue, more, /*counts_stuck=*/false)) {
    added = more;
    return true;
  }
  if (queue.dead_letters_what_it_rejects() && !queue.is_remote()) {
    plan.was_rejected = true;
    plan.rejecting_queues.insert(&queue);
    plan.hops.push_back(
        {&queue, dead_letter_envelope(envelope, queue, Death::Reason::kOverflow, parts_.lane.now)});
  } else {
    plan.is_blocked = true;
  }
  return false;
}

bool DeadLetterRouter::exceeds_live_limit(const Plan& plan) const {
  return plan.live_bytes > 0 && parts_.lane.work.live_bytes >=
                                    std::min(Lane::kMaxBytes, parts_.admission.memory_limit() / 2);
}

// Such a move adds only an x-death entry. If a full store refused even that, the letters of a retry
// loop would never reach the consumer that could make room.
bool DeadLetterRouter::takes_its_own_place(const DeadLetter& letter, std::size_t size,
                                           const Plan& plan) {
  const Hop& hop = plan.hops.front();
  if (plan.hops.size() > 1 || hop.to_history || hop.queues.size() != 1 ||
      hop.queues.front()->lane != letter.queue->lane) {
    return false;
  }
  if (size < store::kSharedPayloadBytes) return true;
  const std::optional<Job> job = letter.queue->store().read(letter.queue->id, letter.job);
  return job && !job->shares_message;
}

bool DeadLetterRouter::may_move(const DeadLetter& letter, std::size_t size, const Plan& plan) {
  const Queue& from = *letter.queue;
  if (plan.is_blocked || exceeds_live_limit(plan)) return false;
  // One that simply has no route is discarded, unless its queue says otherwise.
  if (!plan.is_stored && (from.spec().dead_letters.at_least_once || plan.was_rejected)) {
    return false;
  }
  // It has no publisher that could be paused for slow subscribers, so it waits itself.
  if (plan.live_bytes > 0 && parts_.are_backlogs_full()) return false;
  if (plan.hops.size() > 1 && plan.live_bytes > parts_.admission.memory_limit()) return false;
  if (!parts_.admission.check_room(plan.room) || takes_its_own_place(letter, size, plan))
    return true;

  // A store or namespace that is full of messages which wait to expire must still be able to pass
  // them on. A local store is asked again, to see what the earlier moves of this group have freed.
  if (!from.lane->store.is_shared()) from.lane->store.forget_sizes();
  RoomNeeded growth = plan.room;
  growth.take_off(*from.lane, BufferedStore::room_for(size, 1));
  return !parts_.admission.check_room(growth);
}

void DeadLetterRouter::write_copies(OwnedMessage message, Plan& plan) {
  parts_.lane.work.live_bytes += plan.live_bytes;
  for (Hop& hop : plan.hops) {
    if (hop.queues.empty() && !hop.to_subscribers) continue;
    if (copied_bytes_ >= Lane::kMaxBytes) {
      parts_.lane.store.flush();
      copies_.clear();
      copied_bytes_ = 0;
    }
    OwnedMessage& copy =
        copies_.emplace_back(&hop == &plan.hops.back() ? std::exchange(message, {}) : message);
    copy.topic = as_topic(hop.envelope.key);
    // Whoever set up the queue has chosen this place and time, and the first speaker has not.
    copy.speaker = core::is_room(copy.topic) ? core::kDeadLetterLabel : "";
    core::MessageOptions options{.envelope = std::move(hop.envelope)};
    options.delay_by_exchange(hop.delay);
    copy.options = std::make_shared<core::MessageOptions>(std::move(options));
    copied_bytes_ += sizeof copy + copy.size();
    parts_.writer.write(copy, hop.placement(), /*publisher=*/0);
  }
}

void DeadLetterRouter::committed() {
  for (const DeadLetter& letter : std::exchange(awaiting_commit_, {})) {
    parts_.dead_letters.finish(letter);
  }
  copies_.clear();
  copied_bytes_ = 0;
}

void DeadLetterRouter::roll_back() {
  if (current_letter_) awaiting_commit_.push_back(*std::exchange(current_letter_, {}));
  for (const DeadLetter& letter : std::exchange(awaiting_commit_, {})) {
    parts_.dead_letters.roll_back(letter);
  }
  committed();
}

}  // namespace holler::engine
