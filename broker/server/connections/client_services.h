#pragma once

#include "broker/server/broker_context.h"
#include "broker/server/cluster/cluster_survey.h"
#include "broker/server/cluster/cluster_view.h"
#include "broker/server/connections/authenticator.h"
#include "broker/server/connections/refusal_log.h"
#include "broker/server/flow/back_pressure.h"
#include "broker/server/flow/input_limiter.h"
#include "broker/server/memory/memory_budget.h"
#include "broker/server/memory/memory_throttle.h"
#include "broker/server/storage/storage_link.h"

namespace holler::server {

// The parts of a shard that its clients call. They share one of these, so that each needs only one
// pointer.
struct ClientServices {
  ShardContext& shard;
  const BrokerContext& broker;
  ClientTable& clients;
  ShardChannel& channel;
  pubsub::Router& router;
  StorageLink& storage;
  ClusterView& cluster;
  Authenticator& authenticator;
  NamespaceAdmission& namespace_admission;
  BackPressure& back_pressure;
  InputLimiter& input_limiter;
  MemoryBudget& memory;
  MemoryThrottle& throttle;
  RefusalLog& refusal_log;
  ClusterSurvey& survey;
};

}  // namespace holler::server
