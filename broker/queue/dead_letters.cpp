#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/queue/intake.h"
#include "broker/queue/names.h"

// The half of Intake that takes dead letters to their exchanges.
namespace holler::queue {
namespace {

constexpr std::size_t kMostDeaths = 64;
constexpr std::size_t kMostExtraCopyBytes = 16 * core::kMiB;
constexpr std::size_t kCopyOverhead = 2 * core::kKiB;

Content after_death(Content content, const Plain& queue, Death::Reason reason, Time now) {
  Envelope envelope =
      content.envelope ? *content.envelope : Envelope{std::string(kTopicExchange), content.topic};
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
  content.topic = as_topic(envelope.key);
  content.envelope = std::make_shared<Envelope>(std::move(envelope));
  return content;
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

}  // namespace

// No store bounds these, and full queues that dead-letter to each other would multiply them without
// end. One copy only takes the place of the message, so it is free.
void Intake::pass_on_rejected(const Content& content, const Queues& rejecting) {
  bool is_first = true;
  for (Queue* queue : rejecting) {
    const QueueTraits& traits = queue->traits();
    if (traits.overflow != QueueTraits::Overflow::kRejectAndDeadLetter ||
        !traits.dead_letter_exchange) {
      continue;
    }
    if (!std::exchange(is_first, false)) {
      if (extra_copy_bytes_ >= kMostExtraCopyBytes) {
        ++dropped_copies_;
        continue;
      }
      extra_copy_bytes_ += content.size() + kCopyOverhead;
    }
    dispatcher_.give_up_rejected(*queue, content);
  }
}

std::vector<std::string> Intake::bury() {
  std::vector<std::string> warnings;
  while (std::optional<Casualty> casualty = dispatcher_.take_casualty()) {
    const bool is_done = bury(*casualty, warnings);
    dispatcher_.release(*casualty, is_done);
  }
  extra_copy_bytes_ = 0;
  if (const std::size_t dropped = std::exchange(dropped_copies_, 0); dropped > 0) {
    warnings.push_back(fmt::format(
        "{} dead letters were dropped, as too many queues with reject-publish-dlx rejected the "
        "same messages",
        dropped));
  }
  return warnings;
}

bool Intake::bury(Casualty& casualty, std::vector<std::string>& warnings) {
  Queue& from = *casualty.queue;
  const Plain& plain = *from.plain;
  if (!casualty.content) {
    std::vector<Job> jobs = from.vault->read(from.id, *casualty.job);
    // It is damaged, and the next claim sets it aside.
    if (jobs.empty()) return false;
    casualty.content = std::move(jobs.front().content);
  }
  Content content = after_death(std::move(*casualty.content), plain, casualty.reason, now_);
  Exchange* exchange = catalog_.exchanges().find(content.exchange());
  if (exchange == nullptr) return true;

  const core::User* sender = plain.declarer ? &*plain.declarer : nullptr;
  Routing::Routes& routes = routing_.find(*exchange, content, sender);
  if (routes.denial && !std::exchange(from.has_warned, true)) {
    warnings.push_back(fmt::format("dead letters of the queue {} are not passed on: {}", from.name,
                                   routes.denial->text));
  }
  // Nobody is there to be refused, so each queue answers for itself.
  Queues rejecting;
  std::erase_if(routes.queues, [&](Queue* queue) {
    if (would_cycle(content.envelope->deaths, *queue)) return true;
    const bool rejects =
        queue->plain && queue->vault->is_usable() && dispatcher_.rejects(*queue, content);
    if (rejects) rejecting.push_back(queue);
    return rejects;
  });
  const bool kept = routes.is_published && catalog_.is_kept(content.topic);
  if (!has_room_for_dead(casualty, content, routes.queues, kept)) return false;
  // Not sooner, or each try would pass it on again.
  pass_on_rejected(content, rejecting);
  if (routes.queues.empty() && !routes.is_published) return true;

  Content& lasting = dead_letters_.emplace_back(std::move(content));
  if (routes.is_published) publish(0, sender, lasting, no_options_, kept);
  place(lasting, routes.queues, no_options_, kept);
  return true;
}

bool Intake::has_room_for_dead(const Casualty& casualty, const Content& content,
                               const Queues& queues, bool kept) {
  if (disk_.failure() && is_durable(queues, kept)) return false;
  const auto is_full = [](const Queue* queue) {
    return queue->policy.max != 0 && queue->vault->holds_at_least(queue->id, queue->policy.max);
  };
  if (std::ranges::any_of(queues, is_full)) return false;
  if (!check_room(queues, content.size(), kept).refusal) return true;
  // A store that is full of messages which wait to expire must still be able to pass them on.
  const auto stays = [&](const Queue* queue) {
    return queue->vault == casualty.queue->vault &&
           (queues.size() == 1 || !queue->vault->holds_at_least(queue->id, 1));
  };
  return casualty.job && !kept && std::ranges::all_of(queues, stays);
}

}  // namespace holler::queue
