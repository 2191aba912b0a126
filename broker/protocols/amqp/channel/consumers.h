#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "broker/protocols/amqp/channel/settlements.h"

namespace holler::amqp {

class Consumers;

struct Consumer {
  // A channel's basic.gets share one consumer of kind kGet.
  enum class Kind : std::uint8_t { kQueue, kGet, kDirectReplies };

  Consumers* owner = nullptr;
  Kind kind = Kind::kQueue;
  std::string name;  // AMQP's consumer tag.
  std::string queue;
};

// The consumers of all of a connection's channels, by the tag that the engine knows them by.
struct ConsumerTable {
  std::unordered_map<core::Tag, Consumer> by_tag;
  core::Tag last_tag = core::kUntagged;
  std::size_t pending_gets = 0;
};

// A channel's consumers: runs basic.qos, consume, cancel and get, and sends deliveries.
class Consumers {
 public:
  Consumers(ChannelContext& channel, Settlements& settlements, ConsumerTable& table)
      : channel_(channel), settlements_(settlements), table_(table) {}

  Failure run(const BasicQos& method);
  Failure run(const BasicConsume& method);
  Failure run(const BasicCancel& method);
  Failure run(const BasicGet& method);

  // These two return the number of bytes sent.
  std::size_t deliver(const Consumer& consumer, const engine::JobDelivery& job);
  std::size_t deliver_reply(const Consumer& consumer, const core::Message& reply);
  void on_ended(const Consumer& consumer, const engine::ConsumerEnded& ended);
  // Ends all consumers. Returns false if it has first asked the engine to requeue the channel's
  // jobs, and must be called again after the answer.
  bool close();

  ChannelId channel() const { return channel_.number; }
  // Empty unless the channel consumes direct replies.
  const std::string& reply_topic() const { return reply_topic_; }

 private:
  Failure consume_replies(const BasicConsume& method, const std::string& name);
  core::Tag add(Consumer consumer);
  void remove(core::Tag tag);

  ChannelContext& channel_;
  Settlements& settlements_;
  ConsumerTable& table_;
  ConnectionMemory& memory_ = channel_.connection.memory;
  std::map<std::string, core::Tag, std::less<>> by_name_;
  core::Tag get_tag_ = core::kUntagged;  // Of the kGet consumer, once there is one.
  std::string reply_topic_;
  std::uint64_t last_delivery_tag_ = 0;
  engine::LastSent last_sent_;
  std::uint16_t prefetch_ = 0;
  bool has_engine_scope_ = false;  // If so, closing needs an engine::CloseScope.
};

}  // namespace holler::amqp
