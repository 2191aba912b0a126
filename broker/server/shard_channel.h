#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/net/events.h"
#include "broker/server/shard_batch.h"

namespace holler::server {

// A shard's mail to and from the others. What it sends gathers in one parcel for each, and is
// handed over once a turn: that is the only lock between shards.
class ShardChannel {
 public:
  explicit ShardChannel(Shard& shard);

  // The subscriber that stands for all the clients of another shard; null if there is no such.
  core::Subscriber* peer(std::size_t index);
  void announce(std::string_view pattern, bool added);
  void post(std::size_t index, Task task);
  void hand_over();
  // From any thread.
  void wake() const { waker_.ring(); }

  void read() {
    if (has_mail_) read_parcels();
  }

  // Too much of what this shard sent is still unread. It is woken when that changes.
  bool is_full() const { return unsent_ + unread_ > capacity_; }

 private:
  class Peer final : public core::Subscriber, public ShardBatch::Reader {
   public:
    explicit Peer(ShardChannel& office) : channel_(office) {}
    void deliver(core::Delivery& delivery, core::Tag tag) override;
    void on_batch(const core::Batch& batch) override;
    void on_interest(std::string_view pattern, bool added) override;

    ShardBatch outgoing;

   private:
    ShardChannel& channel_;
  };
  struct Arrival {
    std::size_t sender;
    std::uint64_t editions_read;  // Of the news from storage, by the sender.
    ShardBatch parcel;
  };

  ShardChannel& channel_of(std::size_t index);
  // On the sender's thread. Returns an empty parcel in exchange.
  ShardBatch receive(Arrival arrival);
  void read_parcels();

  Shard& shard_;
  const std::size_t capacity_;
  std::vector<std::unique_ptr<Peer>> peers_;  // Null at this shard's own index.
  std::size_t unsent_ = 0;
  std::vector<Arrival> reading_;
  std::vector<core::Message> scratch_;

  // Other threads use what follows.
  alignas(64) std::atomic<bool> has_mail_ = false;
  std::atomic<std::size_t> unread_ = 0;
  net::Waker waker_;
  std::mutex mutex_;
  std::vector<Arrival> arrived_;
  std::vector<ShardBatch> spares_;
};

}  // namespace holler::server
