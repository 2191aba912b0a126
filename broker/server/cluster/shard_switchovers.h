#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "broker/cluster/bridge.h"
#include "broker/cluster/control.h"
#include "broker/engine/api/commands.h"
#include "broker/server/shards/shard_channel.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class ClientSwitchover;
class ClientTable;
class StorageLink;

// One shard's part in the moves of clients between brokers. It marks the cut in what the shard
// publishes, for a client of any shard, and passes the markers that it reads to its own clients.
class ShardSwitchovers {
 public:
  ShardSwitchovers(const ShardContext& shard, cluster::Bridge& bridge, ShardChannel& channel,
                   StorageLink& storage, ClientTable& clients)
      : shard_(shard), bridge_(bridge), channel_(channel), storage_(storage), clients_(clients) {}

  bool is_connected() const { return bridge_.is_connected(); }
  bool is_stream_full() const { return bridge_.is_over_share(); }
  bool is_draining() const { return shard_.drain_ends.has_value(); }
  bool has_overdue_peer() const { return bridge_.has_overdue_peer(); }
  // Whether the pattern matches any topic that --cluster-local keeps on one broker.
  bool overlaps_local_topics(std::string_view pattern) const;

  // False if the token is in use.
  bool add(std::uint64_t token, ClientSwitchover& switchover) {
    return by_token_.emplace(token, &switchover).second;
  }
  void remove(std::uint64_t token) { by_token_.erase(token); }

  // Has every shard call mark().
  void mark_all_shards(const engine::MarkCut& command);
  // All that the shard has forwarded must have been submitted to the bridge.
  void mark(cluster::Marker marker);
  void on_marker(const cluster::Marker& marker, std::uint64_t sender);
  // A marker may be lost, or the two brokers may have read different entries.
  void on_gap();

 private:
  const ShardContext& shard_;
  cluster::Bridge& bridge_;
  ShardChannel& channel_;
  StorageLink& storage_;
  ClientTable& clients_;
  std::unordered_map<std::uint64_t, ClientSwitchover*> by_token_;
};

}  // namespace holler::server
