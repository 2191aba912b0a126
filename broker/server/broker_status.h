#pragma once

#include <atomic>
#include <chrono>

#include "broker/net/tls/tls.h"
#include "broker/server/shards/shard_context.h"
#include "broker/session/admin.h"

namespace holler::engine {
class EngineRunner;
}

namespace holler::cluster {
class Bridge;
}

namespace holler::server {

class MemoryMeter;

// The health and statistics of the whole broker. Any thread may read it.
class BrokerStatus {
 public:
  // `bridge` is null on a single broker.
  BrokerStatus(const ShardContexts& shards, const MemoryMeter& memory,
               const engine::EngineRunner& storage, const cluster::Bridge* bridge)
      : shards_(shards), memory_(memory), storage_(storage), bridge_(bridge) {}

  // Before the shards start. Its certificate's expiry is a statistic.
  void set_tls(const net::TlsContext& tls) { tls_ = &tls; }
  void begin_drain() { is_draining_ = true; }

  bool is_draining() const { return is_draining_; }
  bool is_storage_healthy() const;
  std::chrono::seconds uptime() const;
  session::Statistics statistics() const;

 private:
  const ShardContexts& shards_;
  const MemoryMeter& memory_;
  const engine::EngineRunner& storage_;
  const cluster::Bridge* const bridge_;
  const net::TlsContext* tls_ = nullptr;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::atomic<bool> is_draining_ = false;
};

}  // namespace holler::server
