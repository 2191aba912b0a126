#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "broker/net/events.h"
#include "broker/net/loop.h"
#include "broker/server/authenticator.h"
#include "broker/server/back_pressure.h"
#include "broker/server/client.h"
#include "broker/server/cluster_link.h"
#include "broker/server/connection_setup.h"
#include "broker/server/heap_trimmer.h"
#include "broker/server/large_input.h"
#include "broker/server/memory_guard.h"
#include "broker/server/requests.h"
#include "broker/server/router.h"
#include "broker/server/settings.h"
#include "broker/server/shard_channel.h"
#include "broker/server/stats.h"
#include "broker/server/storage_link.h"

namespace holler::server {

class Broker;

// One thread, with its own loop, clients and topic map. Other threads touch only its statistics
// and its post office.
class Shard {
 public:
  using Clients = std::unordered_map<core::ClientId, std::unique_ptr<Client>>;

  Shard(Broker& broker, std::size_t index, std::shared_ptr<const UserTable> roster);

  // Takes turns until stop() has run its course.
  void run();
  // Takes no more input. Once all shards say the same, no message is under way, and it closes its
  // clients.
  void stop();
  bool stopping() const { return stopping_; }

  core::ClientId next_client_id() { return ++last_serial_ * kMostShards + index_; }
  // For the shard's own commands to storage; no client has it.
  core::ClientId own_id() const { return index_; }
  void adopt(std::unique_ptr<Client> client);
  // Null if it is gone.
  Client* find(core::ClientId id);
  const Clients& clients() const { return clients_; }
  void resume_next_round(core::ClientId id) { resuming_.push_back(id); }
  void retire(core::ClientId id) { retired_.push_back(id); }
  std::uint64_t round() const { return round_; }

  // At once on this shard, and by mail on another.
  void run_on(std::size_t index, Task task);
  void run_everywhere(const Task& task);
  // Asks every shard, and calls `done` on this one with all their answers.
  template <class T>
  void gather(std::function<std::vector<T>(Shard&)> ask, std::function<void(std::vector<T>)> done);
  void read_mail();

  std::size_t index() const { return index_; }
  Broker& broker() { return broker_; }
  const Settings& settings() const { return settings_; }
  Stats& stats() { return stats_; }
  net::Loop& loop() { return loop_; }
  ConnectionSetup& connection_setup() { return connection_setup_; }
  Router& router() { return router_; }
  Requests& requests() { return requests_; }
  BackPressure& back_pressure() { return back_pressure_; }
  Authenticator& authenticator() { return authenticator_; }
  LargeInput& large_input() { return large_input_; }
  MemoryGuard& memory() { return memory_; }
  StorageLink& storage() { return storage_; }
  ShardChannel& channel() { return channel_; }
  // Null on a single broker.
  ClusterLink* cluster() { return cluster_.get(); }

 private:
  void take_turn();
  void send_mail();
  void resume_clients();
  void close_clients();

  Broker& broker_;
  const Settings& settings_;
  const std::size_t index_;
  net::Loop loop_;
  Stats stats_;
  ShardChannel channel_;
  StorageLink storage_;
  const std::unique_ptr<ClusterLink> cluster_;
  Router router_;
  Requests requests_;
  BackPressure back_pressure_;
  Authenticator authenticator_;
  MemoryGuard memory_;
  LargeInput large_input_;
  HeapTrimmer heap_trimmer_;
  ConnectionSetup connection_setup_;
  net::Timer stop_deadline_;

  Clients clients_;
  std::vector<core::ClientId> resuming_;
  std::vector<core::ClientId> retired_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t round_ = 1;
  std::size_t shards_stopped_ = 0;
  bool stopping_ = false;
  bool closing_ = false;
};

template <class T>
void Shard::gather(std::function<std::vector<T>(Shard&)> ask,
                   std::function<void(std::vector<T>)> done) {
  struct Progress {
    std::size_t missing;
    std::function<void(std::vector<T>)> done;
    std::vector<T> answers;
  };
  const auto progress = std::make_shared<Progress>(Progress{settings_.threads, std::move(done)});
  run_everywhere([ask = std::move(ask), progress, home = index_](Shard& shard) {
    shard.run_on(home, [answer = ask(shard), progress](Shard&) {
      progress->answers.insert(progress->answers.end(), answer.begin(), answer.end());
      if (--progress->missing == 0) progress->done(std::move(progress->answers));
    });
  });
}

}  // namespace holler::server
