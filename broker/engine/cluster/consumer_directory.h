#pragma once

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/peer_work.h"
#include "broker/engine/dispatch/workers.h"

namespace holler::engine {

// What brokers tell each other about their own clients' consumers: all of them for a listing, and
// the highest priority of each shared queue whenever that changes.
class ConsumerDirectory {
 public:
  ConsumerDirectory(PeerLinks& links, Catalog& catalog, Workers& workers)
      : links_(links), catalog_(catalog), workers_(workers) {}

  // Runs a ListConsumers, which first waits for the replies of all peers.
  Obstacle list(const ListConsumers& command, Task& task, Lane& lane, Answer& answer);
  void reply(BrokerId peer, NamespaceIndex ns, const peer::Item& question);

  void announce_changed_priorities();
  // For a link that has just opened.
  void announce_priorities(BrokerId peer);

 private:
  void announce(BrokerId peer, const NameInNamespace& queue);

  PeerLinks& links_;
  Catalog& catalog_;
  Workers& workers_;
};

}  // namespace holler::engine
