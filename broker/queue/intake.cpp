#include "broker/queue/intake.h"

#include <fmt/core.h>

#include <algorithm>

#include "broker/core/text.h"
#include "broker/queue/bounds.h"
#include "broker/queue/follower.h"
#include "broker/queue/names.h"

// How messages come in. Those that a queue gives up come in again in dead_letters.cpp.
namespace holler::queue {
namespace {

using core::Error;
using core::ErrorCode;

constexpr Duration kRememberIds = std::chrono::minutes(10);
constexpr std::uint64_t kHighestPriority = 9;

Error maybe_not_stored() {
  return {ErrorCode::kStorage,
          "the shared store has not been reached since this broker started, so this has gone only "
          "to subscribers and to queues in memory"};
}

}  // namespace

// Stored, so it must not change. The user comes first, and is empty without a login.
std::string Intake::fingerprint(const Publish& order) {
  return fmt::format("{}\n{}\n{}", order.user, order.content.topic, order.options.id);
}

Intake::Outcome Intake::take(const Command& command, Publish& order) {
  auto& [content, options, withheld, user] = order;
  const Routing::Routes& routes =
      routing_.find(catalog_.exchanges().topics(), content, command.user.get());
  if (routes.denial) return {routes.denial};
  const Queues& queues = routes.queues;
  // After a FORGET, the feed is still its only way to other brokers.
  const bool kept = withheld && (disk_.sharing() != nullptr || catalog_.is_kept(content.topic));
  if (queues.empty() && options.delay > Duration(0)) return {no_queue_for_delay(content.topic)};
  const core::Refusal doubt = catalog_.is_blind() ? maybe_not_stored() : core::Refusal();

  Vault& ledger = is_durable(queues, kept) ? disk_ : memory_;
  if (ledger.failure()) return {ledger.failure()};
  const bool has_id = !options.id.empty() && (kept || !queues.empty());
  // Before the check for room: the first copy may be what filled the queue.
  if (has_id && ledger.remembers(fingerprint(order))) return {doubt};
  Outcome outcome = check_limits(content, queues);
  if (outcome.refusal) return outcome;
  const std::size_t size = content.size() + options.key.size();
  if (make_room(queues, size)) return take(command, order);
  outcome = check_room(queues, size, kept);
  if (outcome.refusal) return outcome;

  if (has_id) ledger.remember(fingerprint(order), now_ + kRememberIds);
  if (withheld) publish(command.client, command.user.get(), content, options, kept);
  place(content, queues, options, kept);
  return {.refusal = doubt, .takers = queues.size() + kept};
}

Intake::Outcome Intake::take(const Command& command, Send::Letter& letter) {
  Content& content = letter.content;
  if (auto refusal = check(content)) return {std::move(refusal)};
  Exchange* exchange = catalog_.exchanges().find(content.exchange());
  if (exchange == nullptr) return {no_exchange(content.exchange())};
  if (exchange->traits.internal) {
    return {Error{ErrorCode::kDenied, fmt::format("only exchanges send to the internal exchange {}",
                                                  core::quote(exchange->name))}};
  }
  const Routing::Routes& routes =
      routing_.find(*exchange, content, command.user.get(), letter.more_keys);
  if (routes.denial) return {routes.denial};
  content.topic = as_topic(content.key());
  const Queues& queues = routes.queues;
  const bool kept = routes.is_published && catalog_.is_kept(content.topic);

  if (disk_.failure() && is_durable(queues, kept)) return {disk_.failure()};
  Outcome outcome = check_limits(content, queues);
  if (outcome.refusal) return outcome;
  if (make_room(queues, content.size())) return take(command, letter);
  outcome = check_room(queues, content.size(), kept);
  if (outcome.refusal) return outcome;
  if (routes.is_published) publish(command.client, command.user.get(), content, no_options_, kept);
  place(content, queues, no_options_, kept);
  const bool is_local = exchange->name.empty() ? !queues.empty() : exchange->vault != &disk_;
  if (catalog_.is_blind() && !is_local) return {maybe_not_stored()};
  return {.takers = queues.size() + kept};
}

std::size_t Intake::relay(Publish& order) {
  Content& content = order.content;
  std::shared_ptr<const core::User> sender;
  if (find_user_) {
    sender = find_user_(order.user);
    if (!sender) sender = std::make_shared<core::User>();  // A stranger here has no rights.
  }
  Queues queues = routing_.find_relayed(content, sender.get()).queues;
  std::erase_if(queues, [&](const Queue* queue) { return queue->vault != &memory_; });
  if (queues.empty()) return 0;
  const bool has_id = !order.options.id.empty();
  if (has_id && memory_.remembers(fingerprint(order))) return 0;

  if (make_room(queues, content.size() + order.options.key.size())) return relay(order);

  const std::size_t wanted = queues.size();
  std::erase_if(queues,
                [&](Queue* queue) { return check_limits(content, {queue}).refusal.has_value(); });
  if (queues.empty() ||
      check_room(queues, content.size() + order.options.key.size(), false).refusal) {
    return wanted;
  }
  if (has_id) memory_.remember(fingerprint(order), now_ + kRememberIds);
  place(content, queues, order.options, false);
  return wanted - queues.size();
}

bool Intake::is_durable(const Queues& queues, bool kept) const {
  return kept ||
         std::ranges::any_of(queues, [&](const Queue* queue) { return queue->vault == &disk_; });
}

Intake::Outcome Intake::check_limits(const Content& content, const Queues& queues) {
  Outcome outcome;
  Queues rejecting;
  for (Queue* queue : queues) {
    if (queue->policy.max != 0 && queue->vault->holds_at_least(queue->id, queue->policy.max)) {
      outcome.refusal = {ErrorCode::kQueueFull, fmt::format("the queue {} has its {} jobs",
                                                            queue->name, queue->policy.max)};
    } else if (queue->plain && dispatcher_.rejects(*queue, content)) {
      outcome.refusal = {ErrorCode::kQueueFull,
                         fmt::format("the queue {} is as long as it may be", queue->name)};
      rejecting.push_back(queue);
    }
  }
  pass_on_rejected(content, rejecting);
  return outcome;
}

Intake::Outcome Intake::check_room(const Queues& queues, std::size_t size, bool kept) {
  size += Vault::kRowBytes;
  std::size_t on_disk = kept ? size : 0;
  std::size_t in_memory = 0;
  const Queue* last_in_memory = nullptr;
  for (const Queue* queue : queues) {
    (queue->vault == &disk_ ? on_disk : in_memory) += size;
    if (queue->vault == &memory_) last_in_memory = queue;
  }
  if (last_in_memory != nullptr && !memory_.has_room(in_memory)) {
    Outcome outcome{Error{ErrorCode::kQueueFull,
                          fmt::format("the memory for queues such as {} is full",
                                      last_in_memory->is_server_named() ? "those bound there"
                                                                        : last_in_memory->name)}};
    // Or it might wait for ever.
    if (in_memory <= memory_limit_ / 2) outcome.shortage = {&memory_, in_memory};
    outcome.is_too_large = !outcome.shortage;
    return outcome;
  }
  if (on_disk > 0 && !disk_.has_room(on_disk)) {
    return {Error{ErrorCode::kStorage,
                  "the disk is nearly full or --max-disk is reached; finish or purge some jobs"},
            Shortage{&disk_, on_disk}};
  }
  return {};
}

void Intake::publish(core::ClientId publisher, const core::User* sender, const Content& content,
                     const PublishOptions& options, bool kept) {
  std::string user = sender != nullptr ? sender->name : std::string();
  if (kept && disk_.sharing() != nullptr) {
    disk_.keep_in_feed(content, Follower::note_for(publisher, user, options));
  } else {
    events_.push_back(
        {publisher, Live{{kept ? disk_.keep(content) : 0, content}, std::move(user)}});
  }
}

void Intake::place(Content& content, const Queues& queues, const PublishOptions& options,
                   bool kept) {
  const bool may_move = queues.size() == 1 && !kept;
  for (Queue* queue : queues) {
    if (options.delay == Duration(0) && dispatcher_.hand_straight(*queue, content, may_move)) {
      continue;
    }
    const std::uint64_t priority =
        std::min(content.envelope ? content.envelope->priority : options.priority,
                 queue->plain ? queue->traits().max_priority.value_or(0) : kHighestPriority);
    queue->vault->append(
        {queue->id, &content, options.key, static_cast<std::uint8_t>(priority), options.delay});
    queue->may_expire |=
        queue->traits().message_ttl || (content.envelope && content.envelope->expiration);
    dispatcher_.note_jobs(*queue);
  }
}

}  // namespace holler::queue
