#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/name_claims.h"
#include "broker/engine/cluster/peer_work.h"
#include "broker/engine/cluster/remote_clients.h"
#include "broker/engine/cluster/remote_commands.h"
#include "broker/engine/cluster/remote_consumers.h"
#include "broker/engine/cluster/remote_counts.h"
#include "broker/engine/cluster/remote_holders.h"

namespace holler::engine {

// What a command needs from other brokers before it runs, and before it is answered. It does
// nothing for a broker that stands alone.
class CommandGate {
 public:
  struct Parts {
    Catalog& catalog;
    Workers& workers;
    const Settler& settler;
    PeerLinks& links;
    NameClaims& claims;
    RemoteClients& clients;
    RemoteCommands& commands;
    RemoteConsumers& consumers;
    RemoteCounts& counts;
    RemoteHolders& holders;
  };

  explicit CommandGate(const Parts& parts) : parts_(parts) {}

  // Whether a queue's home has run the command, which has then been answered.
  bool is_finished(const Task& task);
  // With no obstacle, the command runs here.
  Obstacle before(Task& task, const Lane& lane);
  // For a command that has succeeded. An obstacle holds its answer back.
  Obstacle after(Task& task, const Answer& answer, const Lane& lane);
  // Before such an answer is sent. This may change it, or hold it back again.
  Obstacle before_held_answer(Task& task);
  void on_leave(ClientId client) { parts_.consumers.leave(client); }

 private:
  // The names that a declaration depends on.
  struct NameUse {
    std::vector<std::string> names;
    // Otherwise it only waits while anybody has a claim on one of them.
    bool needs_claim = false;
    // Such a declaration does not depend on the transport, and goes ahead while that is down.
    bool is_durable = false;
  };

  static NameUse names_used_by(NamespaceCatalog& part, const Command& command);
  static NameUse names_used_by(NamespaceCatalog& part, const Bind& command);
  Obstacle await_names(Task& task);
  Obstacle claim(Task& task, NameUse use);
  Obstacle await_effect(Task& task) const;
  Obstacle ping_homes(Task& task);

  const Parts parts_;
  std::uint64_t version_before_ = 0;  // Of the memory lane's current command.
};

}  // namespace holler::engine
