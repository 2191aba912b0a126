#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "broker/auth/password_checker.h"
#include "broker/auth/user_table.h"
#include "broker/cluster/bridge.h"
#include "broker/engine/engine_runner.h"
#include "broker/net/tls/tls.h"
#include "broker/pubsub/remote_replies.h"
#include "broker/server/connections/connection_limit.h"
#include "broker/server/flow/input_limiter.h"
#include "broker/server/memory/memory_meter.h"
#include "broker/server/statistics_history.h"
#include "broker/session/admin.h"
#include "broker/session/context.h"
#include "broker/session/protocol.h"
#include "broker/store/store.h"

namespace holler::server {

// How to get at the stores, which are opened on the engine's threads when they are first needed.
struct Stores {
  std::function<std::unique_ptr<store::Store>()> open_durable;
  std::function<std::unique_ptr<store::Store>()> open_memory;
  bool durable_store_exists = false;
  engine::FieldsReader read_fields = nullptr;
  std::function<bool()> has_durable_store_appeared = [] { return false; };
};

// The current users. The engine reads them while the first shard may replace them.
class CurrentUsers {
 public:
  explicit CurrentUsers(auth::Access access) { replace(std::move(access)); }

  std::shared_ptr<const auth::UserTable> get() const;
  void replace(auth::Access access);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const auth::UserTable> table_;
};

// Owns all that the shards share, including the threads for storage, passwords and the cluster. Any
// thread may use it.
struct BrokerContext {
  // Throws if the store cannot be opened.
  BrokerContext(Settings all_settings, Stores stores, std::vector<session::Protocol> all_protocols);

  std::chrono::seconds uptime() const;
  // Of one namespace, or else of the whole broker.
  session::Statistics statistics(const core::Namespace* only = nullptr) const;

  const Settings settings;
  const std::vector<session::Protocol> protocols;
  // Broker::serve() completes these two before the shards start.
  session::BrokerInfo info{settings.limits, settings.threads, settings.login_timeout};
  const net::TlsContext* tls = nullptr;

  ConnectionLimit connection_limit{settings.max_connections, settings.warn};
  InputLimiter::Permits input_permits{settings.threads};
  core::SharedEncodings encodings;
  pubsub::RemoteReplies remote_replies{settings.limits, settings.cluster.max_stream_bytes};
  ShardContexts shards;
  MemoryMeter memory{settings.limits, shards, encodings};
  StatisticsHistory statistics_history;
  const std::shared_ptr<core::NamespaceTable> namespaces;
  CurrentUsers users{settings.access};
  auth::PasswordChecker password_checker;
  engine::AwaitedDeclarations awaited;
  const engine::BrokerId id_in_cluster;  // 0 on a single broker.
  engine::EngineRunner engine_runner;
  const std::unique_ptr<cluster::Bridge> bridge;  // Null on a single broker.
  const std::chrono::steady_clock::time_point started_at = std::chrono::steady_clock::now();
  // The broker still serves, but tells health checks that it is about to stop.
  std::atomic<bool> is_draining = false;
  std::atomic<bool> is_stopping = false;
};

}  // namespace holler::server
