#pragma once

#include <cstdint>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/peer_work.h"
#include "broker/engine/dispatch/workers.h"

namespace holler::engine {

// Finds out which clients of other brokers hold the jobs of a listing.
class RemoteHolders {
 public:
  RemoteHolders(PeerLinks& links, Catalog& catalog, const Workers& workers)
      : links_(links), catalog_(catalog), workers_(workers) {}

  static bool lacks_holders(const Answer& listing);
  // The task waits until all peers have replied, and its answer is then given to complete().
  Obstacle ask(Task& task, const Answer& listing);
  static void complete(const PeerWork& work, Answer& listing);

  void reply(BrokerId peer, NamespaceIndex ns, const peer::Item& question);

 private:
  PeerLinks& links_;
  Catalog& catalog_;
  const Workers& workers_;
};

}  // namespace holler::engine
