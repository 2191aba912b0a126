#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/pubsub/links.h"
#include "broker/pubsub/participants.h"
#include "broker/pubsub/remote_replies.h"

namespace holler::pubsub {

class Endpoint;

// One shard's requests that wait for a reply. A reply topic names the client that waits,
// `_reply.CLIENT.REQUEST.SECRET`, so any shard can route a reply without knowing of the request. In
// a cluster, one more word names the broker.
class Requests final : private Subscriber {
 public:
  Requests(net::Loop& loop, const RemoteReplies& signer, OtherShards& shards,
           const OtherBrokers& brokers)
      : loop_(loop), signer_(signer), shards_(shards), brokers_(brokers) {}

  // Returns the reply topic, and replaces a request with the same number. Without a timeout it is
  // an inbox, which takes any number of replies until it is cancelled.
  std::string open(Endpoint& requester, std::uint64_t request,
                   std::optional<core::Duration> timeout);
  void cancel(core::ClientId client, std::uint64_t request) { requests_.erase({client, request}); }
  void cancel_all(core::ClientId client);
  // Does nothing if the request has been answered.
  void fail(core::ClientId client, std::uint64_t request, const core::Error& error);

  // The subscriber that gets a message to this internal topic: this object, or another shard.
  Subscriber& receiver_of(std::string_view topic);
  static core::ClientId requester_of(std::string_view topic) {
    return parse_reply_topic(topic).first;
  }
  // Whether a client of this shard, in that namespace, waits for a reply to `topic`.
  bool is_open(core::NamespaceIndex ns, std::string_view topic) const;
  std::size_t memory_used() const;

 private:
  using Key = std::pair<core::ClientId, std::uint64_t>;
  struct OpenRequest {
    Endpoint* requester = nullptr;
    std::string topic;
    std::optional<net::Timer> timer;  // An inbox has none.
  };

  static Key parse_reply_topic(std::string_view topic);
  void deliver(core::Delivery& delivery, core::Tag tag) override;

  net::Loop& loop_;
  const RemoteReplies& signer_;
  OtherShards& shards_;
  const OtherBrokers& brokers_;
  std::map<Key, OpenRequest> requests_;
};

}  // namespace holler::pubsub
