#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "broker/protocols/amqp/channel/publisher.h"
#include "broker/protocols/amqp/channel/settlements.h"

namespace holler::amqp {

// Holds a channel's publishes until tx.commit. A channel has one from tx.select on.
class Transaction {
 public:
  Transaction(ChannelContext& channel, Publisher& publisher, Settlements& settlements)
      : channel_(channel), publisher_(publisher), settlements_(settlements) {}

  Failure add(IncomingMessage& message);
  Failure commit();
  void roll_back();

  bool has_messages() const { return bytes_ > 0; }
  std::size_t memory_used() const {
    return bytes_ + messages_.capacity() * sizeof(EngineMessage) +
           replies_.capacity() * sizeof(DirectReply);
  }

 private:
  struct DirectReply {
    std::shared_ptr<const Metadata> metadata;
    std::string body;
  };

  Failure finish_commit(std::size_t count, const engine::Answer& answer);
  Error drop(std::size_t count);

  ChannelContext& channel_;
  Publisher& publisher_;
  Settlements& settlements_;
  std::vector<EngineMessage> messages_;
  std::vector<DirectReply> replies_;
  std::size_t bytes_ = 0;  // Of the messages and replies, without the vectors' own capacity.
};

}  // namespace holler::amqp
