#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/message/delivery.h"

namespace holler::server {

class Shard;

using Task = std::function<void(Shard&)>;

// All that one shard has for another after a turn: batches, changes of interest, and tasks.
class ShardBatch {
 public:
  class Reader {
   public:
    virtual void on_batch(const core::Batch& batch) = 0;
    virtual void on_interest(std::string_view pattern, bool added) = 0;

   protected:
    ~Reader() = default;
  };

  // `last_payload`, unless it is null, stands for that of the batch's last message.
  void add_batch(const core::Batch& batch, std::shared_ptr<const core::SharedPayload> last_payload);
  void add_interest(std::string_view pattern, bool added);
  void add_task(Task task) { tasks_.push_back(std::move(task)); }

  // Tasks run last, so a task sees the effect of all that was added before it.
  void unpack(Reader& reader, Shard& shard, std::vector<core::Message>& scratch) const;
  void clear();

  bool empty() const { return items_.empty() && tasks_.empty(); }
  std::size_t size() const {
    return bytes_.size() + shared_bytes_ + items_.size() * sizeof(Item) +
           messages_.size() * sizeof(Sizes);
  }

 private:
  enum class Kind : std::uint8_t { kBatch, kSubscribed, kUnsubscribed };
  struct Item {
    Kind kind;
    bool publisher_throttled;
    std::uint16_t topic_size;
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
  std::size_t shared_bytes_ = 0;
  std::vector<Task> tasks_;
};

}  // namespace holler::server
