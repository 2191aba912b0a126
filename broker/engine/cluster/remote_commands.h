#pragma once

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/catalog/declarations.h"
#include "broker/engine/cluster/peer_work.h"
#include "broker/engine/cluster/remote_consumers.h"

namespace holler::engine {

// Sends a command that names a remote queue to that queue's home, and answers it with the reply.
//
// The answer is given as the reply is read, so that it keeps its place among the deliveries. If the
// queue has gone or moved, or the link has closed, the task runs again.
class RemoteCommands {
 public:
  struct Parts {
    Lane& memory;
    Catalog& catalog;
    Declarations& declarations;
    Workers& workers;
    PeerLinks& links;
    RemoteConsumers& consumers;
  };

  explicit RemoteCommands(const Parts& parts) : parts_(parts) {}

  // With no obstacle, the command is to run here after all.
  Obstacle forward(Task& task, Queue& queue);
  // Sends a SettleClaim to the broker that holds its job.
  Obstacle forward(Task& task, const Receipt& receipt);

 private:
  void write_request(const Submission& from, peer::Request& out);
  // Nothing if the command must run again.
  std::optional<Answer> read_reply(const Submission& from, const Call& call);

  const Parts parts_;
};

}  // namespace holler::engine
