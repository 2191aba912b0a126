#include "broker/queue/intake.h"

#include <fmt/core.h>

#include <algorithm>

#include "broker/queue/bounds.h"

namespace holler::queue {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr Duration kRememberIds = std::chrono::minutes(10);

Queue& queue_of(const core::TopicMap::Target& target) {
  return static_cast<Queue&>(*target.subscriber);
}

// Stored, so it must not change. The user comes first, and is empty without a login.
std::string fingerprint(const Publish& order) {
  return fmt::format("{}\n{}\n{}", order.user, order.content.topic, order.options.id);
}

}  // namespace

Refusal Intake::take(core::ClientId publisher, const Publish& order) {
  const auto& [content, options, withheld, user] = order;
  const Targets& queues = catalog_.queues_for(content.topic);
  const bool kept = withheld && catalog_.is_kept(content.topic);
  if (queues.empty() && options.delay > Duration(0)) return no_queue_for_delay(content.topic);

  const bool durable = kept || std::ranges::any_of(queues, [&](const auto& target) {
                         return queue_of(target).vault == &disk_;
                       });
  Vault& ledger = durable ? disk_ : memory_;
  if (ledger.failure()) return ledger.failure();
  const bool has_id = !options.id.empty() && (kept || !queues.empty());
  // Before the check for room: the first copy may be what filled the queue.
  if (has_id && ledger.remembers(fingerprint(order))) return std::nullopt;
  if (auto refusal = check_room(order, queues, kept)) return refusal;

  if (has_id) ledger.remember(fingerprint(order), now_ + kRememberIds);
  for (const auto& target : queues) {
    Queue& queue = queue_of(target);
    queue.vault->append({queue.id, &content, options.key,
                         static_cast<std::uint8_t>(options.priority), options.delay});
    dispatcher_.note_jobs(queue);
  }
  if (withheld) events_.push_back({publisher, Live{{kept ? disk_.keep(content) : 0, content}}});
  return std::nullopt;
}

Refusal Intake::check_room(const Publish& order, const Targets& queues, bool kept) {
  const std::size_t size = order.content.size() + order.options.key.size() + Vault::kRowBytes;
  std::size_t on_disk = kept ? size : 0;
  std::size_t in_memory = 0;
  for (const auto& target : queues) {
    const Queue& queue = queue_of(target);
    if (queue.policy.max != 0 && queue.vault->holds_at_least(queue.id, queue.policy.max)) {
      return Error{ErrorCode::kQueueFull,
                   fmt::format("the queue {} has its {} jobs", queue.name, queue.policy.max)};
    }
    (queue.vault == &disk_ ? on_disk : in_memory) += size;
    if (queue.vault == &memory_ && !memory_.has_room(in_memory)) {
      return Error{ErrorCode::kQueueFull,
                   fmt::format("the memory for queues such as {} is full", queue.name)};
    }
  }
  if (on_disk > 0 && !disk_.has_room(on_disk)) {
    return Error{ErrorCode::kStorage,
                 "the disk is nearly full or --max-disk is reached; finish or purge some jobs"};
  }
  return std::nullopt;
}

}  // namespace holler::queue
