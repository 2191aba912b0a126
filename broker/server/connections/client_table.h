#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/server/connections/client.h"
#include "broker/server/connections/connection_limit.h"
#include "broker/server/shards/per_shard.h"

namespace holler::server {

// Owns one shard's clients.
class ClientTable {
 public:
  ClientTable(ShardContext& shard, PerShard<ClientTable> all_shards, ConnectionLimit& limit)
      : shard_(shard), all_shards_(std::move(all_shards)), limit_(limit) {}

  // An id is never reused. An endpoint that has no connection takes its id from here too.
  core::ClientId next_id() { return make_client_id(shard_.index, ++last_serial_); }
  Client& add(ClientServices& services, net::Stream stream, const session::Protocol& protocol);
  // Null if it is gone, or on another shard.
  Client* find(core::ClientId id);
  // Also null if it is closing.
  Client* find_open(core::ClientId id);

  auto begin() { return clients_.begin(); }
  auto end() { return clients_.end(); }
  std::size_t size() const { return clients_.size(); }
  const PerShard<ClientTable>& all_shards() const { return all_shards_; }
  // Runs the action on the client's own shard, unless the client is gone by then.
  void run_on_client(core::ClientId id, std::function<void(Client&)> action);
  // Closes a connection without a login, on any shard, to make room for another.
  void evict(const ConnectionLimit::Victim& victim);

  void report_remote_gap();
  // Warns the clients of all shards that the broker stops at that time.
  void begin_drain(std::chrono::steady_clock::time_point end);

  void resume_next_round(core::ClientId id) { to_resume_.push_back(id); }
  bool has_clients_to_resume() const { return !to_resume_.empty(); }
  void resume_clients();
  // A closed client may still be in a call, so only destroy_closed() destroys it.
  void destroy_later(core::ClientId id) { closed_.push_back(id); }
  void destroy_closed();

 private:
  ShardContext& shard_;
  const PerShard<ClientTable> all_shards_;
  ConnectionLimit& limit_;
  std::unordered_map<core::ClientId, Client> clients_;
  std::vector<core::ClientId> to_resume_;
  std::vector<core::ClientId> closed_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace holler::server
