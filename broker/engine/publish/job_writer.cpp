#include "broker/engine/publish/job_writer.h"

#include <algorithm>
#include <utility>

#include "broker/engine/shared/feed_note.h"

namespace holler::engine {

std::uint64_t JobWriter::write(OwnedMessage& message, const Placement& placement,
                               ClientId publisher, std::string id) {
  const NamespaceIndex ns = placement.ns.index;
  const std::uint64_t seq =
      placement.to_subscribers ? send_to_subscribers(message, placement, publisher) : 0;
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
    memory_.store.reserved().add(ns,
                                 BufferedStore::room_for(message.size(), deferred.queues.size()));
    if (!id.empty()) deferred_ids_.emplace(ns, id);
    deferred.id = std::move(id);
    deferred.message = own == 0 && !placement.to_history ? std::exchange(message, {}) : message;
  } else if (!id.empty()) {
    memory_.store.remember(ns, id, memory_.now + kRememberIds);
  }

  for (Queue* queue : placement.queues) {
    if (is_own(queue)) append(*queue, message, /*may_move=*/own == 1 && !placement.to_history);
  }
  lane_.store.flush_if_large();
  return seq;
}

std::uint64_t JobWriter::send_to_subscribers(const OwnedMessage& message,
                                             const Placement& placement, ClientId publisher) {
  const NamespaceIndex ns = placement.ns.index;
  if (placement.to_history && lane_.store.is_shared()) {
    lane_.store.keep_in_feed(ns, message, write_feed_note(publisher));
    return message.wants_outcome() ? lane_.store.last_seq_in_feed() : 0;
  }
  const std::uint64_t seq = placement.to_history ? lane_.store.keep(ns, message) : 0;
  lane_.events.push_back({publisher, LiveMessage{{seq, message}, ns}});
  return seq;
}

void JobWriter::append(Queue& queue, OwnedMessage& message, bool may_move) {
  queue.published.count(queue.lane->now);
  const bool is_delayed = message.options && message.options->delay > Duration(0);
  if (is_delayed || !dispatcher_.deliver_directly(queue, message, may_move))
    store(queue, message, 0);
}

void JobWriter::store(Queue& queue, const OwnedMessage& message, std::uint32_t attempts) {
  static const core::MessageOptions kNoOptions;
  const core::MessageOptions& options = message.options ? *message.options : kNoOptions;
  const QueueSpec& spec = queue.spec();
  const std::uint64_t priority =
      std::min<std::uint64_t>(options.envelope ? options.envelope->priority : options.priority,
                              spec.max_priority.value_or(0));
  queue.store().append(queue.ns(), {queue.id, &message, options.key,
                                    static_cast<std::uint8_t>(priority), options.delay, attempts});
  queue.hints.may_expire_at_head |= (spec.expiry.only_at_head && spec.expiry.ttl) ||
                                    (options.envelope && options.envelope->expiration);
  ++queue.hints.turns.added;
  queue.note_jobs();
}

void JobWriter::committed() {
  if (deferred_.empty()) return;
  for (auto& [message, queues, id] : deferred_) {
    if (!id.empty()) {
      const NamespaceIndex ns = queues.front()->ns();
      if (memory_.store.remembers(ns, id)) continue;  // A repeat of it came first.
      memory_.store.remember(ns, id, memory_.now + kRememberIds);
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
  deferred_ids_.clear();
  memory_.store.reserved().clear();
}

}  // namespace holler::engine
