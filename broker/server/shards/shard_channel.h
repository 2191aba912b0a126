#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "broker/pubsub/links.h"
#include "broker/pubsub/router.h"
#include "broker/server/shards/shard_batch.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class StorageLink;

// Carries messages, subscription changes and tasks between one shard and the others. What it sends
// collects in one ShardBatch for each, which send() hands over under one lock.
class ShardChannel final : public pubsub::OtherShards {
 public:
  using Lookup = std::function<ShardChannel&(std::size_t shard)>;

  ShardChannel(ShardContext& shard, Lookup channel_of, pubsub::Router& router,
               StorageLink& storage);

  void announce(core::NamespaceIndex ns, std::string_view pattern,
                pubsub::SubscriptionChange change) override;
  pubsub::Subscriber* shard_for(core::ClientId client) override;
  // Runs the task at once if that is this shard.
  void run_on(std::size_t shard, Task task);
  void send();
  // Handles all that the other shards and storage have sent.
  void read();

  // Too much of what this shard sent is still unread. It is woken when that changes.
  bool is_full() const { return unsent_bytes_ + unread_bytes_ > capacity_; }
  // To be used only on the thread of that shard.
  ShardChannel& channel_of(std::size_t shard) const { return channel_of_(shard); }
  std::size_t own_index() const override { return shard_.index; }
  std::size_t shard_count() const override { return peers_.size(); }

 private:
  // Stands for all the subscribers of another shard.
  class Peer final : public pubsub::Subscriber {
   public:
    explicit Peer(ShardChannel& channel) : channel_(channel) {}
    void deliver(core::Delivery& delivery, core::Tag tag) override;

    ShardBatch outgoing;

   private:
    ShardChannel& channel_;
  };
  struct Incoming {
    std::size_t sender;
    std::uint64_t event_batches_read;  // From storage, by the sender.
    ShardBatch batch;
  };

  // Called on the sender's thread. Returns an empty batch to reuse.
  ShardBatch receive(Incoming incoming);
  void read_incoming();

  ShardContext& shard_;
  const Lookup channel_of_;
  pubsub::Router& router_;
  StorageLink& storage_;
  const std::size_t capacity_;
  // How many bytes of backlog a byte in flight may turn into.
  const std::size_t copies_per_byte_;
  std::vector<std::unique_ptr<Peer>> peers_;  // Null at this shard's own index.
  std::size_t unsent_bytes_ = 0;
  std::vector<Incoming> being_read_;
  std::vector<core::Message> scratch_;

  // Other threads use what follows.
  alignas(64) std::atomic<bool> has_incoming_ = false;
  std::atomic<std::size_t> unread_bytes_ = 0;
  std::mutex mutex_;
  std::vector<Incoming> incoming_;
  std::vector<ShardBatch> reusable_batches_;
};

}  // namespace holler::server
