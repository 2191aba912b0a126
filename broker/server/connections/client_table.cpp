#include "broker/server/connections/client_table.h"

#include <sys/socket.h>

#include <string>
#include <utility>

#include "broker/core/buffer/shrink.h"

namespace holler::server {

Client& ClientTable::add(ClientServices& services, net::Stream stream,
                         const session::Protocol& protocol) {
  const core::ClientId id = next_id();
  std::string certified_name = std::move(stream.certified_name);
  Client& client =
      clients_.try_emplace(id, services, id, std::move(stream), std::move(certified_name), protocol)
          .first->second;
  shard_.stats.connections.set(clients_.size());
  shard_.stats.connections_total.add();
  return client;
}

Client* ClientTable::find(core::ClientId id) {
  const auto found = clients_.find(id);
  return found == clients_.end() ? nullptr : &found->second;
}

Client* ClientTable::find_open(core::ClientId id) {
  Client* client = find(id);
  return client != nullptr && client->is_open() ? client : nullptr;
}

void ClientTable::report_remote_gap() {
  for (auto& [id, client] : clients_) client.report_remote_gap();
}

void ClientTable::begin_drain(std::chrono::steady_clock::time_point end) {
  all_shards_.run_everywhere([end](ClientTable& table) {
    table.shard_.drain_ends = end;
    for (auto& [id, client] : table) {
      if (client.is_open()) client.protocol_session().on_draining();
    }
  });
}

void ClientTable::resume_clients() {
  for (const core::ClientId id : std::exchange(to_resume_, {})) {
    if (Client* client = find(id)) client->offer_input();
  }
}

void ClientTable::destroy_closed() {
  if (closed_.empty()) return;
  for (const core::ClientId id : std::exchange(closed_, {})) clients_.erase(id);
  core::shrink_if_sparse(clients_);
  shard_.stats.connections.set(clients_.size());
}

void ClientTable::run_on_client(core::ClientId id, std::function<void(Client&)> action) {
  all_shards_.run_on(shard_of(id), [id, action = std::move(action)](ClientTable& clients) {
    if (Client* client = clients.find(id)) action(*client);
  });
}

void ClientTable::evict(const ConnectionLimit::Victim& victim) {
  all_shards_.run_on(victim.shard, [victim](ClientTable& clients) {
    const auto location = clients.limit_.locate(victim);
    if (!location) return;
    clients.limit_.warn_full();
    Client* client = clients.find(location->client);
    if (client == nullptr) {
      ::shutdown(location->socket, SHUT_RDWR);  // Its handshake then fails.
      return;
    }
    client->mark_close_orderly();
    client->close({core::ErrorCode::kLimit,
                   "this broker has too many connections, so one without a login gives way; try "
                   "again later"});
    client->mutable_connection().close_now();
  });
}

}  // namespace holler::server
