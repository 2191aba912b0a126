#include "broker/engine/cluster/incoming_copies.h"

#include <algorithm>

#include "broker/engine/cluster/wire.h"
#include "broker/engine/lane/namespace_caps.h"
#include "broker/engine/publish/publish_runner.h"

namespace holler::engine {
namespace {

constexpr std::size_t kMaxCopySize = UINT32_MAX;

Obstacle send_again() { return {.retry = Obstacle::Retry::kAfterDelay}; }

}  // namespace

void IncomingCopies::require_queues_in(NamespaceIndex ns, const peer::Copies& batch) const {
  for (const peer::Copies::Copy& copy : batch.copies()) {
    for (const QueueId id : copy.queues()) {
      const Queue* queue = parts_.catalog.find_in_memory(id);
      require_valid(queue == nullptr || queue->ns() == ns);
    }
  }
}

void IncomingCopies::receive(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  const peer::Copies& batch = item.copies();
  require_queues_in(ns, batch);
  if (batch.step() == peer::Copies::COMMIT) {
    commit(peer, ns, item);
    return;
  }
  const Publish rules{.waits_for_room = batch.waits_for_room(),
                      .stops_at_error = batch.stops_at_error()};
  const bool is_offer = batch.step() == peer::Copies::OFFER;
  const bool stops_at_any = batch.is_transaction() || batch.step() == peer::Copies::FORWARD;
  for (const auto& copy : batch.copies()) {
    require_valid(copy.size() <= kMaxCopySize && copy.payload_size() <= copy.size());
  }
  Offer offer{ns};
  peer::Reply reply;
  for (const peer::Copies::Copy& copy : batch.copies()) {
    Arrival arrival{peer, batch, copy};
    const Obstacle obstacle = as_the_batch_wants(rules, admit(arrival, offer));
    if (!obstacle) {
      if (arrival.queues.empty()) reply.add_repeats(reply.count());
      is_offer ? reserve(arrival, offer) : store(copy, arrival.queues);
    } else if (obstacle.refusal) {
      peer::Reply::Failure& failure = *reply.add_failures();
      failure.set_index(reply.count());
      write_error(*obstacle.refusal, *failure.mutable_error());
      failure.mutable_rejecting()->Add(arrival.dead_lettering_queues.begin(),
                                       arrival.dead_lettering_queues.end());
    }
    if (obstacle && (stops_at_any || stops_the_batch(rules, obstacle))) {
      if (obstacle.refusal) write_error(*obstacle.refusal, *reply.mutable_refusal());
      if (obstacle.shortage) reply.set_shortage(obstacle.shortage->bytes);
      break;
    }
    reply.set_count(reply.count() + 1);
  }
  if (is_offer) {
    withdraw(peer, item.call());
    parts_.memory.store.offered().add(ns, offer.in_store.memory_bytes);
    offers_[{peer, item.call()}] = std::move(offer);
  }
  parts_.links.reply(peer, item.call()).Swap(&reply);
}

Obstacle IncomingCopies::admit(Arrival& arrival, const Offer& offer) {
  const peer::Copies::Copy& copy = arrival.copy;
  const bool is_forwarded = arrival.batch.step() == peer::Copies::FORWARD;
  arrival.queues.clear();
  for (const QueueId id : copy.queues()) {
    Queue* queue = parts_.catalog.find_in_memory(id);
    // The sender is about to learn that it has gone or moved.
    if (queue == nullptr || queue->is_remote()) return send_again();
    if (queue->former_home != 0 && !is_forwarded) return send_again();
    arrival.queues.push_back(queue);
  }
  if (arrival.queues.empty()) return {};
  if (!copy.id().empty()) {
    if (parts_.memory.store.remembers(offer.ns, copy.id())) {
      arrival.queues.clear();
      return {};
    }
    if (!parts_.memory.store.has_room_for_id()) return {too_many_ids()};
  }
  if (Obstacle obstacle = check_limits(arrival, offer)) return obstacle;

  RoomNeeded needed = offer.in_store;
  const Queue& first = *arrival.queues.front();
  needed.add({*first.parent, arrival.queues}, copy.size());
  // The jobs of a queue that is handed over were within its namespace's cap, and must not be lost.
  const auto check_room = [&, is_handed_over = first.former_home == arrival.peer] {
    return is_handed_over ? parts_.admission.check_stores(needed)
                          : parts_.admission.check_room(needed);
  };
  if (!check_room()) return {};
  if (offer.in_store.memory_bytes > 0 && !arrival.batch.is_transaction()) return send_again();
  const std::size_t size = std::max(copy.size(), needed.memory_bytes / arrival.queues.size());
  if (parts_.eviction.make_room(arrival.queues,
                                arrival.batch.is_transaction() ? size : copy.size())) {
    return admit(arrival, offer);
  }
  return check_room();
}

Obstacle IncomingCopies::check_limits(Arrival& arrival, const Offer& offer) {
  Refusal last_refusal;
  arrival.dead_lettering_queues.clear();
  for (Queue* queue : arrival.queues) {
    if (queue->former_home == arrival.peer) continue;  // These jobs were in it already.
    Refusal refusal = parts_.admission.check_limit(*queue, {1, arrival.copy.payload_size()});
    if (!refusal) continue;
    // Its consumers may take what has been offered, or that may be withdrawn. A transaction needs
    // room for all of its own at once.
    const auto own = offer.in_queues.find(queue->id);
    const bool counts_own = arrival.batch.is_transaction() && own != offer.in_queues.end();
    if (queue->has_fresh_offers() && queue->offered.count > (counts_own ? own->second.count : 0))
      return send_again();
    last_refusal = std::move(refusal);
    if (queue->dead_letters_what_it_rejects()) arrival.dead_lettering_queues.push_back(queue->id);
  }
  return {std::move(last_refusal)};
}

void IncomingCopies::reserve(const Arrival& arrival, Offer& offer) const {
  offer.in_store.add({parts_.catalog.in(offer.ns).ns, arrival.queues}, arrival.copy.size());
  for (Queue* queue : arrival.queues) {
    if (queue->offered.count == 0) queue->offered_since = parts_.memory.now;
    for (Amount* amount : {&queue->offered, &offer.in_queues[queue->id]}) {
      ++amount->count;
      amount->bytes += arrival.copy.payload_size();
    }
  }
}

// A queue that has been handed over meanwhile takes its copy, and forwards it.
void IncomingCopies::commit(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  withdraw(peer, item.copies().offer());
  Publish rejected;
  peer::Reply reply;
  for (const peer::Copies::Copy& copy : item.copies().copies()) {
    std::vector<Queue*> queues;
    for (const QueueId id : copy.queues()) {
      if (Queue* queue = parts_.catalog.find_in_memory(id)) queues.push_back(queue);
    }
    if (copy.is_rejected()) {
      Publish::Entry& entry = rejected.entries.emplace_back();
      entry.message = read_message(copy.message(), parts_.links.settings());
      entry.source = Publish::Source::kRejected;
      for (const Queue* queue : queues) entry.extra_keys.push_back(queue->name);
      continue;
    }
    if (!copy.id().empty() && parts_.memory.store.remembers(ns, copy.id())) {
      reply.add_repeats(reply.count());
    } else {
      store(copy, queues);
    }
    reply.set_count(reply.count() + 1);
  }
  if (rejected.entries.empty()) {
    parts_.links.reply(peer, item.call()).Swap(&reply);
  } else {
    // As a command, because dead letters may need the durable lane.
    parts_.clients.submit_for_peer(peer, ns, item.call(), std::move(rejected), std::move(reply));
  }
}

void IncomingCopies::store(const peer::Copies::Copy& copy, const std::vector<Queue*>& queues) {
  if (queues.empty()) return;
  OwnedMessage& message =
      messages_.emplace_back(read_message(copy.message(), parts_.links.settings()));
  if (const std::uint32_t attempts = copy.message().attempts(); attempts > 0) {
    JobWriter::store(*queues.front(), message, std::min<std::uint32_t>(attempts, INT32_MAX));
  } else {
    parts_.writer.write(message, {*queues.front()->parent, queues}, /*publisher=*/0, copy.id());
  }
}

void IncomingCopies::release(const Offer& offer) {
  parts_.memory.store.offered().remove(offer.ns, offer.in_store.memory_bytes);
  for (const auto& [id, amount] : offer.in_queues) {
    if (Queue* queue = parts_.catalog.find_in_memory(id)) {
      queue->offered.count -= amount.count;
      queue->offered.bytes -= amount.bytes;
    }
  }
}

void IncomingCopies::withdraw(BrokerId peer, std::uint64_t offer) {
  if (const auto entry = offers_.extract({peer, offer})) release(entry.mapped());
}

void IncomingCopies::forget(BrokerId peer) {
  for (auto next = offers_.lower_bound({peer, 0});
       next != offers_.end() && next->first.first == peer; next = offers_.erase(next)) {
    release(next->second);
  }
  std::erase_if(waiters_, [=](const Waiter& waiter) { return waiter.peer == peer; });
}

void IncomingCopies::await_room(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  const std::size_t bytes =
      std::min<std::size_t>(item.await_room(), parts_.admission.memory_limit());
  waiters_.push_back({peer, item.call(), &parts_.catalog.in(ns).ns, bytes, parts_.now});
}

void IncomingCopies::check_room() {
  std::erase_if(waiters_, [this](const Waiter& waiter) {
    if (parts_.memory.store.is_open()) {
      const Duration wait = parts_.now - waiter.since;
      for (const Shortage& shortage : {Shortage{&parts_.memory, waiter.bytes, waiter.ns},
                                       Shortage{&parts_.memory, waiter.bytes}}) {
        if (wait >= kWaitForSpareRoom) parts_.eviction.relieve(shortage);
        if (!is_over(shortage, wait, parts_.admission.memory_limit())) return false;
      }
    }
    parts_.links.reply(waiter.peer, waiter.call);
    return true;
  });
}

}  // namespace holler::engine
