#include "broker/engine/cluster/handover.h"

#include <algorithm>

namespace holler::engine {

void Handover::begin() {
  if (stage_ != Stage::kServing) return;
  stage_ = Stage::kFinishingJobs;
  began_ = parts_.now;
}

void Handover::run() {
  if (!is_running()) return;
  if (!parts_.links.is_connected() || successors().empty()) {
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
  move_queues();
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

void Handover::move_queues() {
  for (const auto& [id, call] : requests_) {
    if (call->has_ended() && call->reply.count() == 0) refusing_peers_.insert(call->peer);
  }
  const std::vector<BrokerId> peers = successors();
  if (peers.empty()) return;
  const std::vector<Queue*> queues = own_queues();
  for (const Queue* queue : queues) {
    CallPtr& call = requests_[queue->id];
    if (call && (!call->has_ended() || call->reply.count() > 0)) continue;
    call = parts_.links.make_call(peers[static_cast<std::size_t>(queue->id) / 2 % peers.size()]);
    peer::Item& item = parts_.links.send(call);
    item.set_queue(queue->name);
    item.set_adopt(true);
  }
  if (queues.empty() && !parts_.forwarder.is_busy() && !parts_.incoming.has_offers()) {
    stage_ = Stage::kDone;
  }
}

void Handover::on_request(BrokerId peer, const peer::Item& item) {
  Queue* queue = parts_.catalog.find(item.queue());
  const bool adopts = stage_ == Stage::kServing && queue != nullptr && queue->home == peer &&
                      queue->spec().lifetime() == Lifetime::kMemory &&
                      !queue->spec().is_dead_letter_queue();
  if (adopts) parts_.mirror.adopt(*queue);
  parts_.links.reply(peer, item.call()).set_count(adopts ? 1 : 0);
}

}  // namespace holler::engine
