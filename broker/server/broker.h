#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "broker/auth/password_checker.h"
#include "broker/auth/user_table.h"
#include "broker/engine/engine_runner.h"
#include "broker/net/handles.h"
#include "broker/net/listener.h"
#include "broker/net/tls/tls.h"
#include "broker/pubsub/remote_replies.h"
#include "broker/server/broker_status.h"
#include "broker/server/connections/connection_limit.h"
#include "broker/server/flow/input_limiter.h"
#include "broker/server/memory/memory_meter.h"
#include "broker/server/settings.h"
#include "broker/session/context.h"
#include "broker/session/protocol.h"
#include "broker/store/store.h"

namespace holler::server {

class Shard;

// How to get at the stores, which are opened on the storage thread when they are first needed.
struct Stores {
  std::function<std::unique_ptr<store::Store>()> open_disk;
  std::function<std::unique_ptr<store::Store>()> open_memory;
  bool disk_exists = false;
  engine::FieldsReader read_fields = nullptr;
  std::function<bool()> has_disk_appeared = [] { return false; };
};

// Owns the shards, what they share, and the listeners. The first shard runs on the caller's thread,
// accepts every connection and assigns them round-robin.
class Broker {
 public:
  // Throws if the store cannot be opened.
  Broker(Settings settings, Stores stores, std::vector<session::Protocol> protocols);
  ~Broker();

  // `protocol_name` is that of one given to the constructor. `tls` may be null, and must last as
  // long as run().
  void serve(net::Descriptor listening_socket, std::string_view protocol_name,
             const net::TlsContext* tls = nullptr);
  // Returns when stop() has closed all clients.
  void run();

  // It goes on serving, but tells health checks that it is about to stop.
  void begin_drain() { status_.begin_drain(); }
  bool is_draining() const { return status_.is_draining(); }
  std::vector<session::Statistic> statistics() const { return status_.statistics().figures; }

  // The rest is for the first shard's thread.
  void stop();
  // Clients keep what they are still allowed, and are told of the rest.
  void set_access(core::Access access);
  net::Loop& main_loop() { return contexts_.front().loop; }
  Shard& first_shard() { return *shards_.front(); }

 private:
  std::unique_ptr<engine::EngineRunner> start_storage(Stores stores);
  std::unique_ptr<cluster::Bridge> start_bridge();
  void accept(net::Descriptor socket, const session::Protocol& protocol,
              const net::TlsContext* tls);
  void report_accept_failure(int error);
  std::shared_ptr<const core::User> find_user(std::string_view name);

  const Settings settings_;
  const std::vector<session::Protocol> protocols_;
  session::BrokerInfo info_{settings_.limits, settings_.threads, settings_.login_timeout};
  ConnectionLimit connection_limit_{settings_.max_connections, settings_.warn};
  InputLimiter::Permits input_permits_{settings_.threads};
  core::SharedEncodings encodings_;
  pubsub::RemoteReplies remote_replies_{settings_.limits, settings_.cluster.max_stream_bytes};
  ShardContexts contexts_;
  MemoryMeter memory_{settings_.limits, contexts_, encodings_};
  std::mutex users_mutex_;  // The storage thread reads what the first shard replaces.
  std::shared_ptr<const auth::UserTable> users_;
  auth::PasswordChecker password_checker_;
  const std::unique_ptr<engine::EngineRunner> engine_;
  const std::unique_ptr<cluster::Bridge> bridge_;  // Null on a single broker.
  BrokerStatus status_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::list<net::Listener> listeners_;
  std::size_t next_shard_ = 0;
  std::chrono::steady_clock::time_point next_accept_warning_;
};

}  // namespace holler::server
