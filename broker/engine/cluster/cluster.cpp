#include "broker/engine/cluster/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/api/names.h"
#include "broker/engine/cluster/wire.h"
#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

constexpr Duration kClusterTick{20};
constexpr Duration kRefreshInterval{1000};

}  // namespace

Cluster::Cluster(const Parts& parts)
    : parts_(parts),
      links_(parts.settings, now_, std::bind_front(&Cluster::on_link_closed, this)),
      mirror_({parts.memory, parts.durable_lane, parts.catalog, links_, parts.warn,
               std::bind_front(&Cluster::before_move, this),
               std::bind_front(&Cluster::after_move, this)}),
      clients_({parts.memory, parts.catalog, parts.workers, parts.settler, parts.tasks, links_}),
      consumers_({parts.memory, parts.catalog, parts.workers, parts.settler, links_}),
      commands_(
          {parts.memory, parts.catalog, parts.declarations, parts.workers, links_, consumers_}),
      incoming_({parts.memory, parts.catalog, parts.admission, parts.eviction, parts.writer, links_,
                 clients_, now_}) {
  parts.catalog.set_deletion_deferrer(std::bind_front(&Cluster::defer_deletion, this));
  if (!links_.is_clustered()) return;
  parts.catalog.set_observer(mirror_);
  parts.workers.set_homes(consumers_);
}

bool Cluster::read_input() {
  now_ = parts_.memory.now - clock_shift_;
  const bool may_end_waits = !input_.empty() || links_.has_timers();
  for (; !input_.empty() && !parts_.memory.work.is_enough(); input_.pop_front()) {
    handle(input_.front());
  }
  links_.check_timers();
  for (const BrokerId peer : links_.lost_peers()) on_peer_gone(peer, /*orderly=*/false);
  unused_exchanges_.run();
  if (!mirror_.has_peers_to_refresh()) {
    next_refresh_ = now_ + kRefreshInterval;
  } else if (now_ >= next_refresh_ && !parts_.durable_lane.store.failure()) {
    refresh_peers();
  }
  return may_end_waits;
}

void Cluster::after_tasks() {
  consumers_.grant_room();
  directory_.announce_changed_priorities();
}

void Cluster::after_dispatch() {
  incoming_.check_room();
  forwarder_.run();
  handover_.run();
}

std::vector<PeerPacket> Cluster::take_packets() {
  return links_.take_packets([this](peer::Packet& packet) {
    mirror_.describe(packet);
    claims_.describe(packet);
  });
}

Time Cluster::next_run() const {
  const Time now = parts_.memory.now;
  if (!input_.empty() || links_.has_output() || !parts_.memory.queues_to_forward.empty() ||
      parts_.workers.priorities().has_changes()) {
    return now;
  }
  const bool has_timers = links_.has_timers() || unused_exchanges_.is_busy() ||
                          mirror_.has_peers_to_refresh() || incoming_.has_waiters() ||
                          forwarder_.is_busy() || handover_.is_running();
  return has_timers ? now_ + clock_shift_ + kClusterTick : Time::max();
}

void Cluster::handle(PeerEvent& event) {
  using Kind = PeerEvent::Kind;
  switch (event.kind) {
    case Kind::kConnected:
    case Kind::kConnectedAsFirst:
      links_.on_connected(event.kind == Kind::kConnectedAsFirst);
      break;
    case Kind::kDisconnected:
      links_.on_disconnected();
      break;
    case Kind::kServing:
    case Kind::kDraining:
      links_.hear(event.peer, event.kind == Kind::kDraining);
      break;
    case Kind::kPacket:
      try {
        read_packet(event.peer, event.packet);
      } catch (const DamagedPacket& damage) {
        parts_.warn(damage.what());
        links_.reopen(event.peer);
      }
      break;
    case Kind::kPacketsLost:
      links_.reopen(event.peer);
      break;
    case Kind::kSilent:
      if (!links_.keep_as_overdue(event.peer)) on_peer_gone(event.peer, /*orderly=*/false);
      break;
    case Kind::kStopped:
      on_peer_gone(event.peer, /*orderly=*/true);
      break;
  }
}

void Cluster::read_packet(BrokerId peer, const std::string& bytes) {
  peer::Packet packet;
  require_valid(packet.ParseFromString(bytes));
  parts_.memory.work.bytes_read += bytes.size();
  if (!links_.accept(peer, packet)) return;
  if (packet.has_open()) claims_.forget(peer);
  for (const peer::Change& change : packet.changes()) claims_.apply(peer, change);
  const bool is_new_link = links_.take_newly_opened(peer);
  if (is_new_link) refresh_peers();  // It may bring what their declarations have lacked.
  mirror_.apply(peer, packet);
  if (is_new_link) {
    std::vector<Queue*> queues = parts_.catalog.all();
    std::erase_if(queues, [=](const Queue* queue) { return queue->home != peer; });
    consumers_.attach(peer, queues);
    directory_.announce_priorities(peer);
  }
  for (peer::Item& item : *packet.mutable_items()) read_item(peer, item);
}

void Cluster::read_item(BrokerId peer, peer::Item& item) {
  if (const auto ns = read_namespace(item.ns(), parts_.catalog.namespaces())) {
    read_item(peer, *ns, item);
  } else if (item.call() != 0) {
    write_error(too_many("namespaces", core::NamespaceTable::kCapacity),
                *links_.reply(peer, item.call()).mutable_refusal());
  }
}

void Cluster::read_item(BrokerId peer, NamespaceIndex ns, peer::Item& item) {
  switch (item.body_case()) {
    case peer::Item::kRequest:
    case peer::Item::kSettle:
    case peer::Item::kCancel:
    case peer::Item::kSetPrefetch:
    case peer::Item::kWritten:
    case peer::Item::kLeave:
    case peer::Item::kAttach:
      clients_.receive(peer, ns, item);
      break;
    case peer::Item::kPause:
      clients_.set_paused(peer, item.pause());
      break;
    case peer::Item::kPing:
      links_.reply(peer, item.call());
      break;
    case peer::Item::kCountQueues:
      counts_.reply(peer, item.call());
      break;
    case peer::Item::kFindHolders:
      require_valid(item.find_holders().ids_size() <= 1000 && item.queue().size() <= core::kKiB);
      holders_.reply(peer, ns, item);
      break;
    case peer::Item::kListConsumers:
      directory_.reply(peer, ns, item);
      break;
    case peer::Item::kPriority:
      parts_.workers.priorities().set({ns, item.queue()}, peer,
                                      {item.priority().highest(), item.priority().consumers()});
      break;
    case peer::Item::kCopies:
      incoming_.receive(peer, ns, item);
      break;
    case peer::Item::kWithdraw:
      incoming_.withdraw(peer, item.withdraw());
      break;
    case peer::Item::kAwaitRoom:
      incoming_.await_room(peer, ns, item);
      break;
    case peer::Item::kFindSubscribers: {
      const auto& topics = item.find_subscribers().topics();
      require_valid(std::ranges::all_of(topics, is_public_topic));
      parts_.memory.events.push_back(
          {0, FindSubscribers{peer, item.call(), {topics.begin(), topics.end()}, ns}});
      break;
    }
    case peer::Item::kAdopt:
      handover_.on_request(peer, ns, item);
      break;
    case peer::Item::kReply:
      links_.on_reply(peer, item);
      break;
    case peer::Item::kDelivery:
      consumers_.on_delivery(peer, ns, item);
      break;
    case peer::Item::kEnded:
      consumers_.on_ended(peer, ns, item);
      break;
    case peer::Item::BODY_NOT_SET:
      throw DamagedPacket();
  }
}

void Cluster::reply(const SubscribersFound& found) {
  links_.reply(found.peer, found.call)
      .mutable_subscribed()
      ->mutable_topics()
      ->Add(found.topics.begin(), found.topics.end());
}

void Cluster::on_link_closed(BrokerId peer) {
  clients_.detach(peer);
  consumers_.detach(peer);
  incoming_.forget(peer);
  publisher_.forget(peer);
  counts_.forget(peer);
  parts_.workers.priorities().forget(peer);
  for (Queue* queue : parts_.catalog.all()) {
    if (queue->former_home == peer) queue->former_home = 0;
  }
}

void Cluster::on_peer_gone(BrokerId peer, bool orderly) {
  links_.remove(peer, orderly);
  claims_.forget(peer);
  clients_.release_detached(peer, orderly);
  if (const std::size_t count = mirror_.drop_queues_of(peer); count > 0 && !orderly) {
    parts_.warn(fmt::format("{} queue(s) in memory have gone with the silent broker", count));
  }
}

void Cluster::before_move(Queue& queue, bool is_handed_over) {
  if (queue.held_count > 0 ||
      (queue.dead_letter_queue != nullptr && queue.dead_letter_queue->held_count > 0)) {
    parts_.settler.take_back(
        [&](const Queue& each) { return &each == &queue || &each == queue.dead_letter_queue; });
  }
  for (Queue* each : {&queue, queue.dead_letter_queue}) {
    if (each == nullptr) continue;
    // Their own brokers see the move too.
    for (Consumer* consumer : std::vector(each->consumers)) {
      if (is_remote_client(consumer->worker->id)) parts_.workers.remove_consumer(*consumer);
    }
    if (!is_handed_over) parts_.workers.end_consumers(*each, {.lost = true});
    parts_.workers.set_wants_idle_worker(*each, false);
    parts_.dead_letters.put_back_stuck(*each);
    cancel_auto_delete(*each);
    each->unused_since.reset();
  }
}

void Cluster::after_move(Queue& queue) {
  std::vector<Queue*> queues{&queue};
  if (queue.dead_letter_queue != nullptr) queues.push_back(queue.dead_letter_queue);
  consumers_.attach(queue.home, queues);
}

bool Cluster::defer_deletion(const Exchange& exchange) {
  if (!links_.is_clustered() && !exchange.lane->store.is_shared()) return false;
  unused_exchanges_.add(exchange,
                        !mirror_.is_applying() && !parts_.durable_lane.store.is_syncing());
  return true;
}

void Cluster::on_durable_catalog_read(bool after_absence) {
  refresh_peers();
  if (!after_absence) return;
  for (const BrokerId peer : links_.peers()) links_.refresh(peer);
}

void Cluster::refresh_peers() {
  for (const BrokerId peer : mirror_.take_peers_to_refresh()) links_.refresh(peer);
}

}  // namespace holler::engine
