#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "broker/engine/cluster/peer_work.h"
#include "broker/engine/publish/publish_runner.h"

namespace holler::engine {

// Runs a Publish whose entries may be for queues on other brokers, one PublishRound at a time. The
// client waits meanwhile, so its messages stay in order, and are confirmed once every queue has
// them.
class RemotePublisher {
 public:
  RemotePublisher(PeerLinks& links, Catalog& catalog, Lane& memory)
      : links_(links), catalog_(catalog), memory_(memory) {}

  // Ends a round whose messages some broker may have stored. It must come first whenever the task
  // runs again, because nothing may refuse those messages any more.
  Obstacle finish_round(Task& task, const Lane& lane);
  Obstacle run(Task& task, Publish& batch, PublishRunner& runner, const Lane& lane);
  void forget(BrokerId peer);

 private:
  Obstacle begin_round(Task& task, Publish& batch, PublishRunner& runner);
  Obstacle read_offers(Task& task, Publish& batch);
  Obstacle finish_put(Task& task);
  static Obstacle finish_commit(Task& task);
  // Why a peer has stopped at an entry.
  Obstacle obstacle_in(const Call& call, Task& task);

  PeerLinks& links_;
  Catalog& catalog_;
  Lane& memory_;
  // Publishers that wait for about as much room in one namespace of one peer share a call. The key
  // has the number of bits in that size.
  std::map<std::tuple<BrokerId, NamespaceIndex, int>, CallPtr> room_calls_;
};

}  // namespace holler::engine
