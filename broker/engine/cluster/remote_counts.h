#pragma once

#include "broker/engine/cluster/peer_work.h"
#include "broker/engine/commands/listings.h"

namespace holler::engine {

// Gets the counts of remote queues from their homes for a listing, and gives peers this broker's.
class RemoteCounts {
 public:
  RemoteCounts(PeerLinks& links, Catalog& catalog, Listings& listings)
      : links_(links), catalog_(catalog), listings_(listings) {}

  // With no obstacle, the listing has all the counts that can be had.
  Obstacle gather(Task& task);
  void reply(BrokerId peer, std::uint64_t call);
  void forget(BrokerId peer) {
    listings_.set_remote_counts(peer, {});
    listings_.set_durable_traffic(peer, {});
  }

 private:
  void read(const Call& call);

  PeerLinks& links_;
  Catalog& catalog_;
  Listings& listings_;
};

}  // namespace holler::engine
