#include "broker/engine/publish/job_writer.h"

#include <algorithm>
#include <utility>

#include "broker/engine/shared/feed_note.h"

namespace holler::engine {

void JobWriter::write(OwnedMessage& message, const Placement& placement, Sender sender,
                      std::string id) {
  if (placement.to_subscribers) send_to_subscribers(message, placement.to_history, sender);
  lane_.work.jobs_appended += placement.queues.size();

  const auto is_own = [this](const Queue* queue) { return queue->lane == &lane_; };
  const auto own = static_cast<std::size_t>(std::ranges::count_if(placement.queues, is_own));
  if (own < placement.queues.size()) {
    Deferred& deferred = deferred_.emplace_back();
    for (Queue* queue : placement.queues) {
      if (is_own(queue)) continue;
      deferred.queues.push_back(queue);
      ++queue->reserved.count;
      queue->reserved.bytes += message.payload.size();
    }
    reserved_bytes_ += BufferedStore::room_for(message.size(), deferred.queues.size());
    memory_.store.set_reserved(reserved_bytes_);
    deferred.id = std::move(id);
    deferred.message = own == 0 && !placement.to_history ? std::exchange(message, {}) : message;
  } else if (!id.empty()) {
    memory_.store.remember(id, memory_.now + kRememberIds);
  }

  for (Queue* queue : placement.queues) {
    if (is_own(queue)) append(*queue, message, /*may_move=*/own == 1 && !placement.to_history);
  }
  lane_.store.flush_if_large();
}

void JobWriter::send_to_subscribers(const OwnedMessage& message, bool is_kept, Sender sender) {
  std::string user = sender.user != nullptr ? sender.user->name : std::string();
  if (is_kept && lane_.store.is_shared()) {
    lane_.store.keep_in_feed(message, write_feed_note(sender.client, user, message.options.get()));
    return;
  }
  const std::uint64_t seq = is_kept ? lane_.store.keep(message) : 0;
  lane_.events.push_back({sender.client, LiveMessage{{seq, message}, std::move(user)}});
}

void JobWriter::append(Queue& queue, OwnedMessage& message, bool may_move) {
  static const core::MessageOptions kNoOptions;
  const core::MessageOptions& options = message.options ? *message.options : kNoOptions;
  if (options.delay == Duration(0) && dispatcher_.deliver_directly(queue, message, may_move)) {
    return;
  }

  const QueueSpec& spec = queue.spec();
  const std::uint64_t priority =
      std::min<std::uint64_t>(options.envelope ? options.envelope->priority : options.priority,
                              spec.max_priority.value_or(0));
  queue.store().append(
      {queue.id, &message, options.key, static_cast<std::uint8_t>(priority), options.delay});
  queue.hints.may_expire_at_head |= (spec.expiry.only_at_head && spec.expiry.ttl) ||
                                    (options.envelope && options.envelope->expiration);
  queue.note_jobs();
}

void JobWriter::committed() {
  if (deferred_.empty()) return;
  for (auto& [message, queues, id] : deferred_) {
    if (!id.empty()) {
      if (memory_.store.remembers(id)) continue;  // A repeat of it came first.
      memory_.store.remember(id, memory_.now + kRememberIds);
    }
    for (Queue* queue : queues) {
      if (!queue->is_dropped) append(*queue, message, /*may_move=*/queues.size() == 1);
    }
  }
  memory_.store.flush();
  roll_back();
}

void JobWriter::roll_back() {
  for (const Deferred& deferred : std::exchange(deferred_, {})) {
    for (Queue* queue : deferred.queues) queue->reserved = {};
  }
  memory_.store.set_reserved(reserved_bytes_ = 0);
}

}  // namespace holler::engine
