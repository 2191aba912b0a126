#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "broker/net/handles.h"
#include "broker/net/listener.h"
#include "broker/net/tls/tls.h"
#include "broker/server/client.h"
#include "broker/server/connection_limit.h"
#include "broker/server/large_input.h"
#include "broker/server/remote_replies.h"
#include "broker/server/settings.h"
#include "broker/server/stats.h"
#include "broker/store/store.h"

namespace holler::cluster {
class Bridge;
}

namespace holler::server {

class PasswordChecker;
class StorageThread;
class UserTable;
class Shard;

// How to get at the stores, which are opened on the keeper's thread when they are first needed.
struct Stores {
  std::function<std::unique_ptr<store::Store>()> open_disk;
  std::function<std::unique_ptr<store::Store>()> open_memory;
  bool disk_exists = false;
  engine::FieldsReader read_fields = nullptr;
  std::function<bool()> has_disk_appeared = [] { return false; };
};

// The shards and the listeners. The first shard runs on the caller's thread, accepts every
// connection and deals them out in turn.
class Broker {
 public:
  // Throws if the store cannot be opened.
  Broker(Settings settings, Stores stores, std::vector<session::Protocol> protocols);
  ~Broker();

  // `protocol` names one of those given to the constructor.
  // `tls` may be null, and must last as long as run().
  void serve(net::Descriptor listening_socket, std::string_view protocol,
             const net::TlsContext* tls = nullptr);
  // Returns when stop() has run its course.
  void run();
  // It goes on serving, but tells health checks that it is about to stop.
  void begin_drain() { draining_ = true; }
  bool is_draining() const { return draining_; }
  // On the first shard's thread.
  void stop();
  // On the same. Clients keep what they are still allowed, and are told of the rest.
  void set_access(core::Access access);

  net::Loop& main_loop();
  StorageThread& storage_thread() { return *storage_thread_; }
  // Only in a cluster.
  cluster::Bridge& bridge() { return *bridge_; }
  RemoteReplies& remote_replies() { return remote_replies_; }
  ConnectionLimit& connection_limit() { return connection_limit_; }
  // Logs, at most once a minute, that --max-connections has been reached.
  void report_full();
  LargeInput::Turns& large_input_turns() { return large_input_turns_; }
  core::SharedEncodings& shared_encodings() { return shared_encodings_; }
  PasswordChecker& password_checker() { return *password_checker_; }
  const session::BrokerInfo& info() const { return info_; }
  // Null if no protocol has that path.
  const session::Protocol* find_websocket(std::string_view path) const;
  std::chrono::seconds uptime() const;
  const Settings& settings() const { return settings_; }
  const std::vector<std::unique_ptr<Shard>>& shards() const { return shards_; }
  std::vector<Statistic> statistics() const;

 private:
  using Clock = std::chrono::steady_clock;

  void deal(net::Descriptor socket, const session::Protocol& protocol, const net::TlsContext* tls);
  void report_accept_failure(int error);
  std::shared_ptr<const core::User> find_user(std::string_view name);

  const Settings settings_;
  const std::vector<session::Protocol> protocols_;
  session::BrokerInfo info_{settings_.limits, settings_.threads, settings_.login_timeout};
  const Clock::time_point started_ = Clock::now();
  ConnectionLimit connection_limit_{settings_.max_connections};
  LargeInput::Turns large_input_turns_;
  core::SharedEncodings shared_encodings_;
  RemoteReplies remote_replies_{settings_};
  std::mutex user_table_mutex_;  // The keeper reads what the first shard replaces.
  std::shared_ptr<const UserTable> user_table_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::unique_ptr<PasswordChecker> password_checker_;
  std::unique_ptr<StorageThread> storage_thread_;
  std::unique_ptr<cluster::Bridge> bridge_;
  std::list<net::Listener> listeners_;
  const net::TlsContext* tls_ = nullptr;  // Of the ports that have TLS.
  std::size_t next_shard_ = 0;
  std::atomic<bool> draining_ = false;
  std::optional<Clock::time_point> last_accept_warning_;
  std::atomic<Clock::time_point> next_full_warning_;
};

}  // namespace holler::server
