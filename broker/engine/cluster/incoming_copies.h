#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/peer_links.h"
#include "broker/engine/cluster/remote_clients.h"
#include "broker/engine/publish/admission.h"
#include "broker/engine/publish/eviction.h"
#include "broker/engine/publish/job_writer.h"

namespace holler::engine {

// Admits and stores the messages that peers send for this broker's queues: the other end of a
// PublishRound. It belongs to the memory lane.
class IncomingCopies {
 public:
  struct Parts {
    Lane& memory;
    Catalog& catalog;
    Admission& admission;
    Eviction& eviction;
    JobWriter& writer;
    PeerLinks& links;
    RemoteClients& clients;
    const Time& now;
  };

  explicit IncomingCopies(const Parts& parts) : parts_(parts) {}

  void receive(BrokerId peer, NamespaceIndex ns, const peer::Item& item);
  void withdraw(BrokerId peer, std::uint64_t offer);
  void await_room(BrokerId peer, NamespaceIndex ns, const peer::Item& item);
  void forget(BrokerId peer);

  // Replies to those that wait for room, if there is enough now.
  void check_room();
  bool has_waiters() const { return !waiters_.empty(); }
  bool has_offers() const { return !offers_.empty(); }
  void committed() { messages_.clear(); }

 private:
  // The room that one offer holds.
  struct Offer {
    NamespaceIndex ns = kRootNamespace;
    std::unordered_map<QueueId, Amount> in_queues;
    RoomNeeded in_store;
  };

  // One copy, with where it goes.
  struct Arrival {
    BrokerId peer;
    const peer::Copies& batch;
    const peer::Copies::Copy& copy;
    std::vector<Queue*> queues;  // Empty for a repeat.
    std::vector<QueueId> dead_lettering_queues;
  };

  struct Waiter {
    BrokerId peer;
    std::uint64_t call;
    const core::Namespace* ns;
    std::size_t bytes;
    Time since;
  };

  void require_queues_in(NamespaceIndex ns, const peer::Copies& batch) const;
  Obstacle admit(Arrival& arrival, const Offer& offer);
  Obstacle check_limits(Arrival& arrival, const Offer& offer);
  void reserve(const Arrival& arrival, Offer& offer) const;
  void commit(BrokerId peer, NamespaceIndex ns, const peer::Item& item);
  void store(const peer::Copies::Copy& copy, const std::vector<Queue*>& queues);
  void release(const Offer& offer);

  const Parts parts_;
  std::map<std::pair<BrokerId, std::uint64_t>, Offer> offers_;

  std::vector<Waiter> waiters_;
  std::deque<OwnedMessage> messages_;  // The store may point to these until the commit.
};

}  // namespace holler::engine
