#include "broker/server/cluster/shard_switchovers.h"

#include <algorithm>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/server/connections/client_table.h"
#include "broker/server/storage/storage_link.h"

namespace holler::server {

static_assert(cluster::Marker::kMaxShardCount == kMaxShards);

bool ShardSwitchovers::overlaps_local_topics(std::string_view pattern) const {
  return std::ranges::any_of(shard_.settings.cluster.local,
                             [&](const auto& local) { return core::overlap(local, pattern); });
}

// In the name of no client, because a client's commands wait for its earlier ones, and those may
// be waiting for the durable store.
void ShardSwitchovers::mark_all_shards(const engine::MarkCut& command) {
  storage_.submit_without_answer(engine::kFirstInternalClient, command);
}

void ShardSwitchovers::mark(cluster::Marker marker) {
  marker.shard = static_cast<std::uint32_t>(shard_.index);
  marker.shard_count = static_cast<std::uint32_t>(shard_.settings.threads);
  bridge_.submit({cluster::write_marker(marker)});
  clients_.run_on_client(marker.client, [marker](Client& client) {
    client.switchover().on_own_shard_marked(marker.token, marker.shard);
  });
  // A task runs after all messages of its ShardBatch, so no later message may join that batch.
  channel_.send();
}

void ShardSwitchovers::on_marker(const cluster::Marker& marker, std::uint64_t sender) {
  if (const auto found = by_token_.find(marker.token); found != by_token_.end()) {
    found->second->on_marker(marker, sender);
  }
  // A marker from the client's shard on the old broker follows all that it published there.
  if (marker.other_broker == bridge_.broker_id() && marker.other_client != 0 &&
      marker.shard == shard_of(marker.client) &&
      shard_of(marker.other_client) < shard_.settings.threads) {
    clients_.run_on_client(marker.other_client,
                           [token = marker.token, shard = shard_.index](Client& client) {
                             client.switchover().on_old_publishes_delivered(token, shard);
                           });
  }
}

void ShardSwitchovers::on_gap() {
  // A copy, because an answer can close its client.
  for (const auto& [token, switchover] : std::vector(by_token_.begin(), by_token_.end())) {
    switchover->fail({core::ErrorCode::kGap, "messages from other brokers may have been missed"});
  }
}

}  // namespace holler::server
