#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "broker/pubsub/router.h"
#include "broker/server/connections/client_services.h"
#include "broker/server/connections/client_table.h"
#include "broker/server/connections/connection_setup.h"
#include "broker/server/memory/heap_trimmer.h"
#include "broker/server/memory/memory_reclaimer.h"
#include "broker/server/storage/broadcast_events.h"

namespace holler::server {

// One thread of the broker, with its own event loop, clients and router. This class makes the
// parts, gives each what it needs, and runs the loop. No part knows of it.
class Shard {
 public:
  // `shards` must be complete before any of them runs.
  Shard(ShardContext& context, BrokerContext& broker,
        const std::vector<std::unique_ptr<Shard>>& shards);

  // Returns when stop_all() has closed its clients.
  void run();

  // The rest is for this shard's thread.

  // Sets the connection up on that shard.
  void assign(std::size_t shard, const std::shared_ptr<AcceptedSocket>& accepted,
              const net::TlsContext* tls, const session::Protocol& protocol);
  void replace_users_everywhere(const std::shared_ptr<const auth::UserTable>& users);
  // Every shard stops taking input. Once no message is under way, they close their clients,
  // which get `linger` to read their backlogs.
  void stop_all(core::Duration linger);

  // Also what an endpoint without a connection, and its StorageSession, are made from.
  ClientServices& services() { return services_; }

 private:
  template <class Part>
  PerShard<Part> per_shard(Part Shard::* part);
  std::unique_ptr<ClusterView> make_cluster_view(BrokerContext& broker);
  void run_iteration();
  void send_to_other_threads();
  void stop(core::Duration linger);
  void close_clients(core::Duration linger);

  // Some parts refer to each other, and no constructor calls a part that comes later.
  ShardContext& context_;
  const std::vector<std::unique_ptr<Shard>>& shards_;
  ShardChannel channel_;
  const PerShard<Shard> all_shards_;
  StorageLink storage_;
  const std::unique_ptr<ClusterView> cluster_;
  MemoryBudget memory_;
  pubsub::Router router_;
  MemoryThrottle throttle_;
  InputLimiter input_limiter_;
  MemoryReclaimer reclaimer_;
  HeapTrimmer heap_trimmer_;
  BackPressure back_pressure_;
  BroadcastEvents broadcast_events_;
  RefusalLog refusal_log_;
  NamespaceAdmission namespace_admission_;
  Authenticator authenticator_;
  ClusterSurvey survey_;
  ClientServices services_;
  ConnectionSetup connection_setup_;
  net::Timer stop_deadline_;
  ClientTable clients_;  // Last, because a client uses the parts until it is destroyed.

  std::size_t stopped_shard_count_ = 0;
  bool is_closing_ = false;
};

}  // namespace holler::server
