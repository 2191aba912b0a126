#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "broker/server/connections/client.h"
#include "broker/server/connections/connection_limit.h"
#include "broker/server/shards/per_shard.h"

namespace holler::server {

// Owns one shard's clients.
class ClientTable {
 public:
  explicit ClientTable(ShardContext& shard) : shard_(shard) {}

  // Never given out again. An endpoint that has no connection takes its id from here too.
  core::ClientId next_id() { return make_client_id(shard_.index, ++last_serial_); }
  Client& add(ClientServices& services, net::Stream stream, const session::Protocol& protocol);
  // Null if it is gone, or on another shard.
  Client* find(core::ClientId id);
  // Also null if it is closing.
  Client* find_open(core::ClientId id);

  auto begin() { return clients_.begin(); }
  auto end() { return clients_.end(); }
  std::size_t size() const { return clients_.size(); }
  void report_remote_gap();

  void resume_next_round(core::ClientId id) { resuming_.push_back(id); }
  bool has_resuming() const { return !resuming_.empty(); }
  void resume_clients();
  // A closed client may still be in a call, so only destroy_retired() destroys it.
  void retire(core::ClientId id) { retired_.push_back(id); }
  void destroy_retired();

 private:
  ShardContext& shard_;
  std::unordered_map<core::ClientId, Client> clients_;
  std::vector<core::ClientId> resuming_;
  std::vector<core::ClientId> retired_;
  std::uint64_t last_serial_ = 0;
};

// Closes a connection without a login, on any shard, to make room for another.
void evict(const PerShard<ClientTable>& tables, ConnectionLimit& limit,
           const ConnectionLimit::Victim& victim);

}  // namespace holler::server
