#pragma once

#include <vector>

#include "broker/server/broker_status.h"
#include "broker/server/cluster/cluster_view.h"
#include "broker/server/connections/authenticator.h"
#include "broker/server/connections/refusal_log.h"
#include "broker/server/flow/back_pressure.h"
#include "broker/server/flow/input_limiter.h"
#include "broker/server/memory/memory_budget.h"
#include "broker/server/memory/memory_throttle.h"
#include "broker/server/shards/per_shard.h"
#include "broker/server/storage/storage_link.h"
#include "broker/session/context.h"
#include "broker/session/protocol.h"

namespace holler::server {

// The parts of a shard that its clients call. They share one of these, so that each needs only one
// pointer.
struct ClientServices {
  ShardContext& shard;
  const std::vector<session::Protocol>& protocols;
  const session::BrokerInfo& info;
  const BrokerStatus& status;
  ClientTable& clients;
  PerShard<ClientTable> all_clients;
  ShardChannel& channel;
  pubsub::Router& router;
  StorageLink& storage;
  const ClusterView& cluster;
  Authenticator& authenticator;
  BackPressure& back_pressure;
  InputLimiter& input;
  MemoryBudget& memory;
  MemoryThrottle& throttle;
  RefusalLog& refusals;
};

}  // namespace holler::server
