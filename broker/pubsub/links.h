#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/core/namespaces.h"
#include "broker/engine/api/commands.h"
#include "broker/pubsub/participants.h"

namespace holler::pubsub {

// A change that the routers of the other shards must repeat.
enum class SubscriptionChange : std::uint8_t {
  kAdded,
  kRemoved,
  kLossyAdded,
  kLossyRemoved,
  kRosterUpdate,  // In place of a pattern, it has the bytes of an update for RosterSync.
};

// The routers on the broker's other threads.
class OtherShards {
 public:
  // Each of them gets it in Router::apply(), before it handles any later input.
  virtual void announce(core::NamespaceIndex ns, std::string_view pattern,
                        SubscriptionChange change) = 0;
  // What stands for the shard of that client. Null if that is this shard, or does not exist.
  virtual Subscriber* shard_for(core::ClientId client) = 0;
  // With this one.
  virtual std::size_t shard_count() const = 0;
  virtual std::size_t own_index() const = 0;

 protected:
  ~OtherShards() = default;
};

// The other brokers of a cluster. The defaults are those of a broker that stands alone.
class OtherBrokers {
 public:
  virtual ~OtherBrokers() = default;

  // Whether messages to this topic are forwarded: it is shared or private, or another broker's
  // reply topic.
  virtual bool should_forward(std::string_view /*topic*/) const { return false; }

  virtual void forward(const core::Batch& /*batch*/, const Publisher& /*publisher*/) {}
  // Each shard of theirs gets it in Presence::receive(), unless it is lost on the way.
  virtual void announce(std::string_view /*roster_update*/) {}
  // Sends what has been forwarded and announced.
  virtual void send() {}
  virtual std::uint64_t own_id() const { return 0; }
  // What the reply topics of this broker end in.
  virtual std::string reply_suffix() const { return {}; }
};

// The broker's memory budget, as far as it can refuse something.
class MemoryLimit {
 public:
  // For a subscription or a request.
  virtual core::Refusal check_room_for_subscription() const = 0;
  // For a message that is to wait for storage.
  virtual core::Refusal check_room_for_storage(std::size_t bytes) const = 0;
  // For one that would wait on if its namespace is at a cap.
  virtual core::Refusal check_room_to_block(const core::Namespace& ns, std::size_t bytes) const = 0;

 protected:
  ~MemoryLimit() = default;
};

}  // namespace holler::pubsub
