#include "broker/engine/publish/intake.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "broker/core/text/text.h"
#include "broker/engine/api/bounds.h"
#include "broker/engine/api/names.h"
#include "broker/engine/history/follower.h"

// How messages come in. Those that a queue gives up come in again in dead_letters.cpp.
namespace holler::engine {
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

// A failed disk does not come back, so a publish that it may be due is stored nowhere.
bool is_blind_for_good(const Catalog& catalog, const BufferedStore& disk) {
  return catalog.is_blind() && disk.sharing() == nullptr;
}

// A server-made name is a right in itself, so it is not told.
std::string describe_queue(const Queue& queue) {
  return queue.is_server_named() ? "a queue that is bound there" : "the queue " + queue.name;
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
  if (!withheld && catalog_.was_blind_to(content.topic)) {
    return {Error{ErrorCode::kStorage,
                  "this came before the shared store was first reached, so it has gone only to "
                  "subscribers; send it again"}};
  }
  if (queues.empty() && options.delay > Duration(0)) return {no_queue_for_delay(content.topic)};
  const core::Refusal doubt = catalog_.is_blind() ? maybe_not_stored() : core::Refusal();

  if (is_blind_for_good(catalog_, disk_)) return {disk_.failure()};
  BufferedStore& ledger = is_durable(queues, kept) ? disk_ : memory_;
  if (ledger.failure()) return {ledger.failure()};
  const bool has_id = !options.id.empty() && (kept || !queues.empty());
  // Before the check for room: the first copy may be what filled the queue.
  if (has_id && ledger.remembers(fingerprint(order))) {
    if (doubtful_ids_.empty() || !doubtful_ids_.contains(fingerprint(order))) return {doubt};
    return complete_in_memory(order, queues);
  }
  Outcome outcome = check_limits(content, queues);
  if (outcome.refusal) return outcome;
  const std::size_t size = content.size() + options.key.size();
  if (make_room(queues, size)) return take(command, order);
  outcome = check_room(queues, size, kept);
  if (outcome.refusal) return outcome;

  if (has_id) ledger.remember(fingerprint(order), now_ + kRememberIds);
  if (has_id && ledger.sharing() != nullptr &&
      std::ranges::count(queues, &memory_, &Queue::vault) > 0) {
    doubtful_ids_.erase(mixed_ids_.emplace_back(fingerprint(order)));
  }
  if (withheld) publish(command.client, command.user.get(), content, options, kept);
  place(content, queues, options, kept);
  return {.refusal = doubt, .takers = queues.size() + kept};
}

Intake::Outcome Intake::complete_in_memory(Publish& order, Queues queues) {
  std::erase_if(queues, [&](const Queue* queue) { return queue->vault != &memory_; });
  Outcome outcome = check_limits(order.content, queues);
  if (outcome.refusal) return outcome;
  outcome = check_room(queues, order.content.size() + order.options.key.size(), false);
  if (outcome.refusal) return outcome;
  doubtful_ids_.erase(mixed_ids_.emplace_back(fingerprint(order)));
  place(order.content, queues, order.options, false);
  return {};
}

void Intake::doubt_ids() {
  std::erase_if(doubtful_ids_, [&](const auto& id) { return id.second < now_; });
  for (const std::string& id : mixed_ids_) doubtful_ids_[id] = now_ + kRememberIds;
}

core::Refusal Intake::route(const Command& command, Send::Letter& letter,
                            const Routing::Routes*& routes) {
  OwnedMessage& content = letter.content;
  if (auto refusal = check(content)) return refusal;
  Exchange* exchange = catalog_.exchanges().find(content.exchange());
  if (exchange == nullptr) return no_exchange(content.exchange());
  if (exchange->traits.internal) {
    return Error{ErrorCode::kDenied, fmt::format("only exchanges send to the internal exchange {}",
                                                 core::quote(exchange->name))};
  }
  if (!letter.reply_queue.empty() && catalog_.find(letter.reply_queue) != nullptr) {
    return core::denial(command.user.get(),
                        "have replies sent to the queue " + core::quote(letter.reply_queue));
  }
  routes = &routing_.find(*exchange, content, command.user.get(), letter.more_keys);
  if (!routes->denial) content.topic = as_topic(content.key());
  return routes->denial;
}

bool Intake::is_in_doubt(const OwnedMessage& content, const Queues& queues) {
  if (!catalog_.is_blind()) return false;
  const Exchange& exchange = *catalog_.exchanges().find(content.exchange());
  return exchange.name.empty() ? queues.empty() : exchange.vault == &disk_;
}

Intake::Outcome Intake::take(const Command& command, Send::Letter& letter) {
  OwnedMessage& content = letter.content;
  const Routing::Routes* routes = nullptr;
  if (auto refusal = route(command, letter, routes)) return {std::move(refusal)};
  const Queues& queues = routes->queues;
  const bool kept = routes->is_published && catalog_.is_kept(content.topic);

  if (disk_.failure() && is_durable(queues, kept)) return {disk_.failure()};
  Outcome outcome = check_limits(content, queues);
  if (outcome.refusal) return outcome;
  if (make_room(queues, content.size())) return take(command, letter);
  outcome = check_room(queues, content.size(), kept);
  if (outcome.refusal) return outcome;
  const bool in_doubt = is_in_doubt(content, queues);
  if (in_doubt && disk_.sharing() == nullptr) return {disk_.failure()};
  if (routes->is_published) publish(command.client, command.user.get(), content, no_options_, kept);
  place(content, queues, no_options_, kept);
  if (in_doubt) return {maybe_not_stored()};
  return {.takers = queues.size() + kept, .was_published = routes->is_published};
}

Intake::Outcome Intake::take_all(const Command& command, Send& order,
                                 std::vector<PublishFailure>& returned) {
  std::vector<Send::Letter>& letters = order.letters;
  std::unordered_map<Queue*, Amount> added;
  Queues reached;
  Need need;
  for (Send::Letter& letter : letters) {
    const OwnedMessage& content = letter.content;
    const Routing::Routes* routes = nullptr;
    if (auto refusal = route(command, letter, routes)) return {std::move(refusal)};
    const bool kept = routes->is_published && catalog_.is_kept(content.topic);
    if (disk_.failure() && is_durable(routes->queues, kept)) return {disk_.failure()};
    if (is_in_doubt(content, routes->queues)) return {disk_.failure().value_or(store_is_away())};
    add_need(need, routes->queues, content.size(), kept);
    for (Queue* queue : routes->queues) {
      Amount& amount = added[queue];
      if (amount.count++ == 0) reached.push_back(queue);
      amount.bytes += content.payload.size();
    }
  }
  for (Queue* queue : reached) {
    if (auto refusal = check_limit(*queue, added.at(queue))) return {std::move(refusal)};
  }
  const auto in_memory =
      static_cast<std::size_t>(std::ranges::count(reached, &memory_, &Queue::vault));
  if (in_memory > 0 && make_room(reached, need.in_memory / in_memory)) {
    return take_all(command, order, returned);
  }
  const auto net = [&](BufferedStore& vault, std::size_t bytes) {
    if (bytes == 0 || vault.has_room(bytes)) return bytes;
    return vault.net_need(bytes,
                          dispatcher_.freed_by(command.client, order.settlements, vault, bytes));
  };
  need = {net(disk_, need.on_disk), net(memory_, need.in_memory), need.last_in_memory};
  if (Outcome outcome = check_room(need); outcome.refusal) return outcome;
  place_all(command, letters, returned);
  return {};
}

// Routing again gives the same queues, and remembering them all could take far more memory.
void Intake::place_all(const Command& command, std::vector<Send::Letter>& letters,
                       std::vector<PublishFailure>& returned) {
  for (std::size_t at = 0; at < letters.size(); ++at) {
    OwnedMessage& content = letters[at].content;
    const Routing::Routes& routes =
        routing_.find(*catalog_.exchanges().find(content.exchange()), content, command.user.get(),
                      letters[at].more_keys);
    const bool kept = routes.is_published && catalog_.is_kept(content.topic);
    if (routes.is_published)
      publish(command.client, command.user.get(), content, no_options_, kept);
    if (letters[at].mandatory && routes.queues.empty() && !kept) {
      returned.push_back({at, std::move(content), routes.is_published});
    } else {
      place(content, routes.queues, no_options_, kept);
    }
  }
}

std::size_t Intake::relay(Publish& order) {
  OwnedMessage& content = order.content;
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

core::Refusal Intake::check_limit(Queue& queue, Amount more) {
  if (const std::uint64_t max = queue.policy.max; max != 0) {
    if (more.count <= max && !queue.vault->holds_at_least(queue.id, max + 1 - more.count)) {
      return std::nullopt;
    }
    return Error{ErrorCode::kQueueFull,
                 more.count == 1 ? fmt::format("the queue {} has its {} jobs", queue.name, max)
                                 : fmt::format("the queue {} has no room for {} more jobs",
                                               queue.name, more.count)};
  }
  // Its stuck dead letters count, or they could pile up without limit.
  if (!queue.plain || !dispatcher_.rejects(queue, {more.count + queue.stuck.count,
                                                   more.bytes + queue.stuck.bytes})) {
    return std::nullopt;
  }
  return Error{ErrorCode::kQueueFull, describe_queue(queue) + " is as long as it may be"};
}

// If it refuses, the routes are no longer valid.
Intake::Outcome Intake::check_limits(const OwnedMessage& content, const Queues& queues) {
  core::Refusal last_refusal;
  Queues rejecting;
  for (Queue* queue : queues) {
    if (auto refusal = check_limit(*queue, {1, content.payload.size()})) {
      last_refusal = std::move(refusal);
      rejecting.push_back(queue);
    }
  }
  if (!last_refusal) return {};
  Outcome outcome = pass_on_rejected(content, rejecting);
  if (!outcome.refusal) outcome.refusal = std::move(last_refusal);
  return outcome;
}

void Intake::add_need(Need& need, const Queues& queues, std::size_t size, bool kept) const {
  size += BufferedStore::kRowBytes;
  if (kept) need.on_disk += size;
  for (const Queue* queue : queues) {
    (queue->vault == &disk_ ? need.on_disk : need.in_memory) += size;
    if (queue->vault == &memory_) need.last_in_memory = queue;
  }
}

Intake::Outcome Intake::check_room(const Queues& queues, std::size_t size, bool kept) {
  Need need;
  add_need(need, queues, size, kept);
  return check_room(need);
}

Intake::Outcome Intake::check_room(const Need& need) {
  const auto& [on_disk, in_memory, last_in_memory] = need;
  if (in_memory > 0 && !memory_.has_room(in_memory)) {
    Outcome outcome{Error{ErrorCode::kQueueFull,
                          fmt::format("the memory for queues such as {} is full",
                                      last_in_memory->is_server_named() ? "those bound there"
                                                                        : last_in_memory->name)}};
    // Or it might wait for ever, as definitions may take a quarter of that store.
    if (in_memory <= memory_limit_ / 4 * 3) outcome.shortage = {&memory_, in_memory};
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

void Intake::publish(core::ClientId publisher, const core::User* sender,
                     const OwnedMessage& content, const PublishOptions& options, bool kept) {
  std::string user = sender != nullptr ? sender->name : std::string();
  if (kept && disk_.sharing() != nullptr) {
    disk_.keep_in_feed(content, Follower::note_for(publisher, user, options));
  } else {
    events_.push_back(
        {publisher, Live{{kept ? disk_.keep(content) : 0, content}, std::move(user)}});
  }
}

void Intake::place(OwnedMessage& content, const Queues& queues, const PublishOptions& options,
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

}  // namespace holler::engine
