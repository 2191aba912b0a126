#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/peer_links.h"
#include "broker/engine/dispatch/queue_homes.h"
#include "broker/engine/dispatch/settler.h"
#include "broker/engine/dispatch/workers.h"

namespace holler::engine {

// This broker's consumers of remote queues. The home chooses who gets a job. This broker holds the
// job for its client as it would any other, and so sees to deadlines, rights and closing.
class RemoteConsumers final : public QueueHomes {
 public:
  struct Parts {
    Lane& memory;
    Catalog& catalog;
    Workers& workers;
    Settler& settler;
    PeerLinks& links;
  };

  explicit RemoteConsumers(const Parts& parts) : parts_(parts) {}

  void settle(ClientId client, const HeldJob& job, const Outcome& outcome) override;
  void cancel(const Consumer& consumer) override;

  // The home is to be told when this client leaves.
  void note_request(ClientId client, BrokerId home) { clients_[client].homes[home]; }
  void describe(ClientId client, const Consume& command, peer::Consume& out) const;
  // For a Consume that the home has accepted.
  Refusal add(ClientId client, Queue& queue, const Consume& command);
  void begin_get(ClientId client, const Get& command);
  // Returns whether it has had its job.
  bool end_get(ClientId client, core::Tag tag);
  void set_prefetch(ClientId client, const SetPrefetch& command);
  void leave(ClientId client);

  bool has_homes(ClientId client) const { return clients_.contains(client); }
  // Calls the homes that have been sent a settlement or the like for this client since the last
  // time.
  std::vector<CallPtr> ping_homes(ClientId client);

  void on_delivery(BrokerId peer, NamespaceIndex ns, const peer::Item& item);
  void on_ended(BrokerId peer, NamespaceIndex ns, const peer::Item& item);
  // Lets the homes send more to the clients that have room again, and has them all pause while this
  // broker has no memory for more output.
  void grant_room();

  // The link has closed, and the home takes its jobs back.
  void detach(BrokerId peer);
  // Tells the home of the consumers that these queues have here.
  void attach(BrokerId peer, const std::vector<Queue*>& queues);

 private:
  struct PendingGet {
    Get command;
    bool has_job = false;
  };

  struct Home {
    std::size_t unreported_bytes = 0;  // It counts these toward the client's window.
    bool needs_ping = false;
  };

  struct Client {
    std::map<BrokerId, Home> homes;
    std::map<core::Tag, PendingGet> gets;
  };

  void send_settlement(BrokerId home, ClientId client, DeliveryId delivery, const Outcome& outcome);
  void note_unconfirmed(ClientId client, BrokerId home);
  // False if nobody here wants it any more.
  bool deliver(ClientId id, Client& client, Queue& queue, const peer::Delivery& in,
               JobDelivery job);

  const Parts parts_;
  std::unordered_map<ClientId, Client> clients_;
  std::set<std::pair<ClientId, BrokerId>> wanting_written_;
  std::set<BrokerId> paused_homes_;
};

}  // namespace holler::engine
