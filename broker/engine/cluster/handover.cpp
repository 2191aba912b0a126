#include "broker/engine/cluster/handover.h"
#include "broker/engine/cluster/wire.h"

#include <fmt/format.h>

#include <algorithm>

namespace holler::engine {

void Handover::begin() {
  if (stage_ != Stage::kServing) return;
  stage_ = Stage::kFinishingJobs;
  began_ = parts_.now;
}

void Handover::run() {
  if (!is_running()) return;
  for (const auto& [id, call] : requests_) {
    if (call->state == Call::State::kReplied && call->reply.count() == 0)
      refusing_peers_.insert(call->peer);
  }
  const std::vector<Queue*> queues = own_queues();
  const bool has_no_successor = std::ranges::all_of(
      parts_.links.peers(), [this](BrokerId peer) { return refusing_peers_.contains(peer); });
  const bool has_work = (!queues.empty() && !has_no_successor) || parts_.forwarder.is_busy() ||
                        parts_.incoming.has_offers();
  if (!has_work || parts_.links.is_cut_off()) {
    warn_of_lost_jobs();
    stage_ = Stage::kDone;
    return;
  }
  parts_.clients.stop_deliveries();
  if (stage_ == Stage::kFinishingJobs) {
    if (parts_.clients.hold_jobs() && parts_.now < began_ + kWaitForHeldJobs) return;
    parts_.clients.refuse_commands();
    stage_ = Stage::kMoving;
    return;  // The last changes to the queues are announced before the requests go.
  }
  ask_for_adoption(queues);
}

void Handover::warn_of_lost_jobs() const {
  for (const Queue* queue : parts_.catalog.all()) {
    if (queue->is_durable()) continue;
    if (const std::size_t count = queue->store().size(queue->id).count; count > 0) {
      parts_.warn(fmt::format("no other broker could take the queue {}, so its {} job(s) are lost",
                              queue->full_name(), count));
    }
  }
}

std::vector<BrokerId> Handover::successors() const {
  std::vector<BrokerId> peers = parts_.links.peers();
  std::erase_if(peers, [this](BrokerId peer) {
    return !parts_.links.is_open(peer) || refusing_peers_.contains(peer);
  });
  const auto is_draining = std::bind_front(&PeerLinks::is_draining, &parts_.links);
  if (!std::ranges::all_of(peers, is_draining)) std::erase_if(peers, is_draining);
  return peers;
}

std::vector<Queue*> Handover::own_queues() const {
  std::vector<Queue*> queues = parts_.catalog.all();
  std::erase_if(queues, [](const Queue* queue) {
    return queue->is_remote() || queue->spec().lifetime() != Lifetime::kMemory ||
           queue->spec().is_dead_letter_queue();
  });
  return queues;
}

void Handover::ask_for_adoption(const std::vector<Queue*>& queues) {
  const std::vector<BrokerId> peers = successors();
  if (peers.empty()) return;
  for (const Queue* queue : queues) {
    CallPtr& call = requests_[queue->id];
    if (call && (!call->has_ended() || call->reply.count() > 0)) continue;
    call = parts_.links.make_call(peers[request_count_++ % peers.size()]);
    peer::Item& item = parts_.links.send(call);
    write_namespace(*queue->parent, item);
    item.set_queue(queue->name);
    item.set_adopt(true);
  }
}

void Handover::on_request(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  Queue* queue = parts_.catalog.find(ns, item.queue());
  const bool adopts = stage_ == Stage::kServing && queue != nullptr && queue->home == peer &&
                      queue->spec().lifetime() == Lifetime::kMemory &&
                      !queue->spec().is_dead_letter_queue();
  if (adopts) parts_.mirror.adopt(*queue);
  parts_.links.reply(peer, item.call()).set_count(adopts ? 1 : 0);
}

}  // namespace holler::engine
