#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/net/events.h"
#include "broker/server/remote_replies.h"

namespace holler::server {

class Shard;

// The requests of a shard's clients that wait for a reply. A reply topic spells out who waits,
// `_reply.CLIENT.REQUEST.SECRET`, so any shard can route a reply without having been told of it.
// In a cluster, one more word names the broker.
class Requests : private core::Subscriber {
 public:
  explicit Requests(Shard& shard) : shard_(shard) {}

  // Returns the reply topic. It replaces a waiting request with the same number.
  std::string open(core::ClientId client, std::uint64_t request, core::Duration timeout);
  // The same for any number of replies, until it is cancelled.
  std::string open_inbox(core::ClientId client, std::uint64_t request);
  void cancel(core::ClientId client, std::uint64_t request) { waiting_.erase({client, request}); }
  // Does nothing if it has been answered.
  void fail(core::ClientId client, std::uint64_t request, const core::Error& error);
  void cancel_all(core::ClientId client);

  // Who takes a message to this internal topic; null if nobody.
  core::Subscriber* route_for(std::string_view topic);
  std::size_t memory_used() const;

 private:
  using Key = std::pair<core::ClientId, std::uint64_t>;
  struct Waiting {
    std::string topic;
    std::optional<net::Timer> timer;  // An inbox has none.
  };

  std::string add(core::ClientId client, std::uint64_t request, RemoteReplies::Kind kind);
  static Key parse(std::string_view topic);
  void deliver(core::Delivery& delivery, core::Tag tag) override;

  Shard& shard_;
  std::map<Key, Waiting> waiting_;
};

}  // namespace holler::server
