#pragma once

#include <string_view>

#include "broker/engine/api/events.h"
#include "broker/pubsub/links.h"

namespace holler::server {

class ShardSwitchovers;

// One shard's view of the other brokers. This class is that of a broker that stands alone, and
// ClusterLink that of one in a cluster.
class ClusterView : public pubsub::OtherBrokers {
 public:
  // Whether a gap among the other brokers' messages may concern this pattern.
  virtual bool gap_affects(std::string_view /*pattern*/) const { return true; }
  // Whether so much waits to be forwarded that publishers must pause.
  virtual bool is_full() const { return false; }
  // For a message that reached its topic by way of storage.
  virtual void forward_stored(core::ClientId /*publisher*/, const engine::LiveMessage& /*live*/) {}

  // Delivers what has come, as far as one round's work budget allows.
  virtual void read() {}
  virtual bool has_more_to_read() const { return false; }

  // Null outside a cluster.
  virtual ShardSwitchovers* switchovers() { return nullptr; }
  virtual void mark_cut(const engine::MarkCut& /*mark*/) {}
  virtual void find_subscribers(const engine::FindSubscribers& /*question*/) {}
};

}  // namespace holler::server
