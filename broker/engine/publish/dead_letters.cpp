#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "broker/engine/api/names.h"
#include "broker/engine/publish/intake.h"

// The half of Intake that takes dead letters to their exchanges.
namespace holler::engine {
namespace {

constexpr std::size_t kMostDeaths = 64;
// Of dead letters that the stores have not been given yet, and of those published in one group.
constexpr std::size_t kMostDeadLetterBytes = 16 * core::kMiB;
// What a published dead letter takes besides its content's size.
constexpr std::size_t kLiveOverhead = sizeof(Event) + sizeof(Envelope) + sizeof(Death);

std::shared_ptr<const Envelope> after_death(Envelope envelope, const Plain& queue,
                                            Death::Reason reason, Time now) {
  std::vector<Death>& deaths = envelope.deaths;
  const auto alike = std::ranges::find_if(deaths, [&](const Death& death) {
    return death.queue == queue.name && death.reason == reason;
  });
  if (alike != deaths.end()) {
    ++alike->count;
    std::rotate(deaths.begin(), alike, alike + 1);
  } else {
    Death death{queue.name,         reason, 1, deaths.empty(), now, envelope.exchange, envelope.key,
                envelope.expiration};
    if (deaths.size() >= kMostDeaths) deaths.resize(kMostDeaths - 1);
    deaths.insert(deaths.begin(), std::move(death));
  }
  envelope.exchange = queue.traits.dead_letter_exchange.value_or("");
  if (queue.traits.dead_letter_key) envelope.key = *queue.traits.dead_letter_key;
  envelope.expiration.reset();
  return std::make_shared<Envelope>(std::move(envelope));
}

// It has died there before, and no consumer has had a say since.
bool would_cycle(const std::vector<Death>& deaths, const Queue& queue) {
  for (const Death& death : deaths) {
    if (death.reason == Death::Reason::kRejected) return false;
    if (queue.plain && death.queue == queue.plain->name) return true;
  }
  // The oldest may have been forgotten.
  return deaths.size() >= kMostDeaths;
}

bool passes_on_rejected(const Queue* queue) {
  return queue->traits().overflow == QueueTraits::Overflow::kRejectAndDeadLetter &&
         queue->traits().dead_letter_exchange;
}

// A message keeps the further keys that it was sent with until a queue gives it a new key.
std::vector<std::string> more_keys_of(const Envelope& envelope, FieldsReader read_fields) {
  std::vector<std::string> keys;
  const auto has_other_key = [&](const Death& death) { return death.key != envelope.key; };
  if (read_fields == nullptr || std::ranges::any_of(envelope.deaths, has_other_key)) return keys;
  for (Field& field : read_fields(envelope.properties)) {
    if (field.name == kMoreKeyField && field.value) keys.push_back(std::move(*field.value));
  }
  return keys;
}

}  // namespace

// The publisher is refused and keeps the message, so copies that a queue cannot have are left out.
Intake::Outcome Intake::pass_on_rejected(const OwnedMessage& content, const Queues& rejecting) {
  Queues from = rejecting;
  std::erase_if(from, std::not_fn(passes_on_rejected));
  if (from.empty()) return {};
  std::vector<std::string> warnings;
  const Burial burial = plan_burial(content, from, Death::Reason::kTooMany, warnings);
  for (const std::string& warning : warnings) warn_(warning);
  if (burial.live_bytes > std::max(memory_limit_, 2 * content.size())) {
    return {.refusal = core::Error{core::ErrorCode::kQueueFull,
                                   "too many queues reject this message and would publish it"},
            .is_too_large = true};
  }
  if (must_wait_for_next_group(burial)) {
    return {.refusal = core::Error{core::ErrorCode::kQueueFull, "too many messages are rejected"},
            .needs_next_group = true};
  }
  Outcome outcome = check_room(burial.need);
  if (!outcome.refusal) carry_out(content, burial);
  return outcome;
}

std::vector<std::string> Intake::bury() {
  std::vector<std::string> warnings;
  while (std::optional<DeadLetter> casualty = dispatcher_.take_casualty())
    bury(*casualty, warnings);
  return warnings;
}

void Intake::bury(DeadLetter& casualty, std::vector<std::string>& warnings) {
  Queue& from = *casualty.queue;
  if (!casualty.content) {
    std::vector<Job> jobs = from.vault->read(from.id, casualty.job);
    if (jobs.empty()) {
      dispatcher_.release_damaged(casualty);
      return;
    }
    casualty.content = std::move(jobs.front().content);
  }
  const Burial burial = plan_burial(*casualty.content, {&from}, casualty.reason, warnings);
  const bool may_move = may_bury(from, burial);
  if (may_move) carry_out(std::move(*casualty.content), burial);
  dispatcher_.release(casualty, may_move);
}

const Routing::Routes* Intake::route(Hop& hop, const OwnedMessage& original,
                                     std::vector<std::string>& warnings) {
  Exchange* exchange = catalog_.exchanges().find(hop.envelope->exchange);
  if (exchange == nullptr) return nullptr;
  Queue& from = *hop.from;
  if (const std::optional<core::User>& declarer = from.plain->declarer) {
    hop.sender = find_user_ ? current_user(find_user_, declarer->name)
                            : std::make_shared<core::User>(*declarer);
  }
  std::vector<std::string> more_keys;
  if (!from.traits().dead_letter_key) more_keys = more_keys_of(*hop.envelope, read_fields_);
  const OwnedMessage label{.headers = original.headers, .envelope = hop.envelope};
  const Routing::Routes& routes = routing_.find(*exchange, label, hop.sender.get(), more_keys);
  if (routes.denial && !std::exchange(from.has_warned, true)) {
    warnings.push_back(fmt::format("dead letters of the queue {} cannot be passed on: {}",
                                   from.name, routes.denial->text));
  }
  return &routes;
}

Intake::Burial Intake::plan_burial(const OwnedMessage& content, const Queues& from,
                                   Death::Reason reason, std::vector<std::string>& warnings) {
  Burial burial;
  const Envelope first =
      content.envelope ? *content.envelope : Envelope{std::string(kTopicExchange), content.topic};
  for (Queue* queue : from) {
    burial.hops.push_back({queue, after_death(first, *queue->plain, reason, now_)});
    if (reason == Death::Reason::kTooMany) burial.have_rejected.insert(queue);
  }
  const std::size_t bare_size = content.size() - (content.envelope ? first.size() : 0);

  // Hops are added meanwhile.
  for (std::size_t at = 0; at < burial.hops.size(); ++at) {
    const Routing::Routes* routes = route(burial.hops[at], content, warnings);
    if (routes == nullptr) continue;
    const std::shared_ptr<const Envelope> envelope = burial.hops[at].envelope;
    burial.is_hindered |= routes->denial.has_value();
    Placement to{.is_published = routes->is_published,
                 .kept = routes->is_published && catalog_.is_kept(envelope->key)};
    if (to.kept && disk_.failure()) {
      burial.is_hindered = true;
      to = {};
    }
    for (Queue* queue : routes->queues) {
      if (offer(burial, *queue, *envelope, content.payload.size())) to.queues.push_back(queue);
    }
    const std::size_t size = bare_size + envelope->size();
    add_need(burial.need, to.queues, size, to.kept);
    if (to.is_published) burial.live_bytes += size + kLiveOverhead;
    burial.is_stored |= to.kept || !to.queues.empty();
    burial.hops[at].to = std::move(to);
  }
  return burial;
}

bool Intake::offer(Burial& burial, Queue& queue, const Envelope& envelope, std::size_t bytes) {
  if (burial.have_rejected.contains(&queue) || would_cycle(envelope.deaths, queue)) return false;
  if (!queue.vault->is_usable()) {
    burial.is_hindered = true;
    return false;
  }
  Amount& added = burial.added[&queue];
  const Amount more{added.count + 1, added.bytes + bytes};
  // A target's own stuck dead letters do not count, or two queues could wait for each other.
  if (queue.plain ? !dispatcher_.rejects(queue, more) : !check_limit(queue, more)) {
    added = more;
    return true;
  }
  if (passes_on_rejected(&queue)) {
    burial.was_rejected = true;
    burial.have_rejected.insert(&queue);
    burial.hops.push_back(
        {&queue, after_death(envelope, *queue.plain, Death::Reason::kTooMany, now_)});
  } else {
    burial.is_hindered = true;
  }
  return false;
}

bool Intake::must_wait_for_next_group(const Burial& burial) const {
  return burial.live_bytes > 0 && live_bytes_ >= std::min(kMostDeadLetterBytes, memory_limit_ / 2);
}

bool Intake::may_bury(const Queue& from, const Burial& burial) {
  if (burial.is_hindered) return false;
  // As in RabbitMQ, one that simply has no route is dropped unless its queue says otherwise.
  if (!burial.is_stored && (from.traits().at_least_once || burial.was_rejected)) return false;
  if (must_wait_for_next_group(burial)) return false;
  // It has no publisher that could be paused for its subscribers.
  if (burial.live_bytes > 0 && are_backlogs_full_()) return false;
  if (burial.hops.size() > 1) {
    return burial.live_bytes <= memory_limit_ && !check_room(burial.need).refusal;
  }
  if (!check_room(burial.need).refusal) return true;
  // A store that is full of messages which wait to expire must still be able to pass them on.
  const Placement& to = burial.hops.front().to;
  return !to.kept && std::ranges::all_of(to.queues, [&](const Queue* queue) {
    return queue->vault == from.vault &&
           (to.queues.size() == 1 || !queue->vault->holds_at_least(queue->id, 1));
  });
}

void Intake::carry_out(OwnedMessage content, const Burial& burial) {
  live_bytes_ += burial.live_bytes;
  for (const Hop& hop : burial.hops) {
    if (hop.to.queues.empty() && !hop.to.is_published) continue;
    if (dead_letter_bytes_ >= kMostDeadLetterBytes) {
      for (BufferedStore* vault : {&disk_, &memory_}) {
        if (vault->is_usable()) vault->store();
      }
      dead_letters_.clear();
      dead_letter_bytes_ = 0;
    }
    OwnedMessage& copy = dead_letters_.emplace_back(
        &hop == &burial.hops.back() ? std::exchange(content, {}) : content);
    copy.envelope = hop.envelope;
    copy.topic = as_topic(hop.envelope->key);
    dead_letter_bytes_ += sizeof copy + copy.size();
    if (hop.to.is_published) publish(0, hop.sender.get(), copy, no_options_, hop.to.kept);
    place(copy, hop.to.queues, no_options_, hop.to.kept);
  }
}

void Intake::end_group() {
  dead_letters_.clear();
  dead_letter_bytes_ = live_bytes_ = 0;
  mixed_ids_.clear();
}

}  // namespace holler::engine
