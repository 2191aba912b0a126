#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>

#include "broker/core/message/delivery.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

// Where the live messages for one client pass from its old broker to its new one.
//
// The two brokers get messages in different orders, because each delivers its own at once. But both
// get those of one source in the same order, so each source has a marker of its own. Every shard of
// either broker is a source. All other brokers together are one more, which is cut where the stream
// has the last of the new broker's markers.
class Cut {
 public:
  // The markers that have come from the shards of one broker.
  class Markers {
   public:
    void add(std::size_t shard, std::size_t shard_count) {
      seen_.set(shard);
      shard_count_ = shard_count;
    }
    bool has(std::size_t shard) const { return shard < seen_.size() && seen_[shard]; }
    bool are_all_in() const { return seen_.count() == shard_count_; }

   private:
    std::bitset<kMaxShards> seen_;
    std::size_t shard_count_ = SIZE_MAX;
  };

  Cut(core::ClientId client, std::uint64_t other_broker)
      : client_(client), other_broker_(other_broker) {}

  std::uint64_t other_broker() const { return other_broker_; }

  // For a batch that the client's shard is delivering now.
  bool is_after(const core::Batch& batch) const {
    if (batch.remote_broker == other_broker_) return of_other_broker.has(batch.remote_shard);
    if (batch.remote_broker != 0) return for_third_brokers.are_all_in();
    // The engine's events reach every shard in the same order as MarkCut, so for those the marker
    // of the client's own shard decides.
    return of_own_shards.has(shard_of(batch.on_every_shard ? client_ : batch.publisher));
  }

  bool is_complete() const {
    return of_own_shards.are_all_in() && of_other_broker.are_all_in() &&
           for_third_brokers.are_all_in();
  }

  Markers of_own_shards;  // These come through the ShardChannel, and the others through the stream.
  Markers of_other_broker;
  // The new broker's markers as the stream has them. The last cuts the messages of third brokers.
  Markers for_third_brokers;

 private:
  core::ClientId client_;
  std::uint64_t other_broker_;
};

}  // namespace holler::server
