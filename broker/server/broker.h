#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/net/listener.h"
#include "broker/server/broker_context.h"
#include "broker/session/storage.h"

namespace holler::server {

class Shard;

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
  // Returns when stop() has closed all clients, and other brokers have taken over the queues in
  // memory.
  void run();

  std::vector<session::Statistic> statistics() const { return context_.statistics().figures; }

  // The rest is for the first shard's thread.
  // Tells clients and health checks that the broker stops after this time. False if it has done so
  // before, or is stopping.
  bool begin_drain(core::Duration time);
  // Takes no more connections, lets clients settle the jobs that they hold, and then closes them.
  // A second call ends the wait for jobs.
  void stop();
  void set_accepting(bool is_accepting);
  engine::AwaitedDeclarations& awaited() { return context_.awaited; }
  core::NamespaceTable& namespaces() { return *context_.namespaces; }
  // Runs a command with every right. It does nothing once the broker is stopping.
  void submit(core::NamespaceIndex ns, engine::Command command, session::AnswerCallback on_answer);
  // Clients keep what they are still allowed, and are told of the rest.
  void set_access(auth::Access access);
  net::Loop& main_loop() { return context_.shards.front().loop; }
  Shard& first_shard() { return *shards_.front(); }

 private:
  void accept(net::Descriptor socket, const session::Protocol& protocol,
              const net::TlsContext* tls);
  void report_accept_failure(int error);
  void record_statistics();
  void await_held_jobs();
  void close_clients();

  BrokerContext context_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::list<net::Listener> listeners_;
  std::list<net::Listener> lasting_listeners_;  // These stay open while a stop waits for held jobs.
  std::size_t next_shard_ = 0;
  std::chrono::steady_clock::time_point next_accept_warning_;
  std::optional<std::chrono::steady_clock::time_point> stop_deadline_;  // Set by stop().
  net::Timer held_jobs_timer_{main_loop(), [this] { await_held_jobs(); }};
  net::Timer held_jobs_deadline_{main_loop(), [this] { close_clients(); }};
  net::Timer statistics_timer_{main_loop(), [this] { record_statistics(); }};
  bool has_logged_held_jobs_ = false;
};

}  // namespace holler::server
