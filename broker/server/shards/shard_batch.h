#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/message/delivery.h"
#include "broker/pubsub/router.h"

namespace holler::server {

using Task = std::function<void()>;

// All that one shard sends another after a loop iteration: messages, subscription changes, tasks.
class ShardBatch {
 public:
  // If `last_payload` is set, the payload of the last message is shared instead of copied.
  void add_batch(const core::Batch& batch, std::shared_ptr<const core::SharedPayload> last_payload);
  void add_change(core::NamespaceIndex ns, std::string_view pattern,
                  pubsub::SubscriptionChange change);
  // Makes size() larger by this much, for what the receiver needs beyond the batch itself.
  void add_weight(std::size_t bytes) { weight_ += bytes; }
  void add_task(Task task) { tasks_.push_back(std::move(task)); }

  // `sender` stands for the sending shard in the router.
  // Tasks run last, so a task sees the effect of all that was added before it.
  void unpack(pubsub::Router& router, pubsub::Subscriber& sender,
              std::vector<core::Message>& scratch) const;
  void clear();

  bool empty() const { return items_.empty() && tasks_.empty(); }
  std::size_t size() const {
    return bytes_.size() + weight_ + items_.size() * sizeof(Item) +
           messages_.size() * sizeof(Sizes);
  }

 private:
  struct Item {
    std::optional<pubsub::SubscriptionChange> change;  // Nothing for a batch of messages.
    bool publisher_was_paused;
    core::NamespaceIndex ns;
    std::uint16_t topic_size;
    std::uint8_t speaker_size;
    std::uint32_t message_count;
    core::ClientId publisher;
    std::shared_ptr<const core::SharedPayload> last_payload;
  };
  struct Sizes {
    std::uint32_t payload;
    std::uint16_t headers;
    std::uint8_t reply;
    bool known_plain;
  };

  std::vector<Item> items_;
  std::vector<Sizes> messages_;
  std::string bytes_;
  std::size_t weight_ = 0;
  std::vector<Task> tasks_;
};

}  // namespace holler::server
