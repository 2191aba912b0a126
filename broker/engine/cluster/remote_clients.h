#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/peer_links.h"
#include "broker/engine/dispatch/settler.h"
#include "broker/engine/dispatch/workers.h"
#include "broker/engine/schedule/task_queues.h"

namespace holler::engine {

// The clients of other brokers that use this broker's queues. Each has an id here, so the engine
// treats it as any other. Its commands come from its broker, and its events go there.
class RemoteClients {
 public:
  struct Parts {
    Lane& memory;
    Catalog& catalog;
    Workers& workers;
    Settler& settler;
    TaskQueues& tasks;
    PeerLinks& links;
  };

  explicit RemoteClients(const Parts& parts) : parts_(parts) {}

  // For the items that a RemoteConsumers or a RemoteCommands sends.
  void receive(BrokerId peer, NamespaceIndex ns, const peer::Item& item);
  // For a command of the peer itself. Its answer is added to `reply`, which is then sent for
  // `call`.
  void submit_for_peer(BrokerId peer, NamespaceIndex ns, std::uint64_t call, Command command,
                       peer::Reply reply);
  // Whether its command may run on this queue, which may be null.
  bool may_use(ClientId client, const Queue* queue) const;
  // Takes out the events that are for these clients, and sends them.
  void send_events(Events& events);

  // The link has closed. Their consumers stay, so that no queue is auto-deleted, but get no jobs.
  // They are replaced once the peer attaches its consumers again.
  void detach(BrokerId peer);
  // Ends the detached clients, whose jobs go back.
  void release_detached(BrokerId peer, bool orderly);

  void set_paused(BrokerId peer, bool is_paused);
  void stop_deliveries();
  bool hold_jobs() const;
  // Commands are sent back from now on, as if their queues had gone.
  void refuse_commands() { refuses_commands_ = true; }

 private:
  using Origin = std::pair<BrokerId, ClientId>;

  ClientId find_or_add(const Origin& origin);
  void request(ClientId client, NamespaceIndex ns, const peer::Item& item);
  void settle(ClientId client, const peer::Settle& in);
  void cancel(ClientId client, NamespaceIndex ns, const peer::Item& item);
  void attach(BrokerId peer, const peer::Attach& in);
  void set_scope_prefetch(ClientId client, const peer::Consume& in);
  void end(ClientId client, bool orderly);
  void send(const Origin& origin, const Event& event);

  const Parts parts_;
  std::map<Origin, ClientId> ids_;
  std::unordered_map<ClientId, Origin> origins_;
  std::map<BrokerId, std::vector<ClientId>> detached_;
  std::map<std::pair<ClientId, std::uint64_t>, peer::Reply> begun_replies_;  // By client and call.
  std::set<BrokerId> paused_peers_;
  ClientId last_id_ = kFirstRemoteClient;
  bool refuses_commands_ = false;
};

}  // namespace holler::engine
