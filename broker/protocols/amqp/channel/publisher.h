#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "broker/protocols/amqp/channel/confirm_tracker.h"
#include "broker/protocols/amqp/channel/message_assembler.h"

namespace holler::amqp {

using EngineMessage = engine::Publish::Entry;

// Fills in an empty `result`, and takes the body out of `message`.
void fill_engine_message(EngineMessage& result, IncomingMessage& message);

// Routes a channel's messages, and tells the client their outcomes: ack, nack, return or a channel
// error. A message for a topic is published directly to its subscribers. Any other is sent to the
// engine in a batch.
class Publisher {
 public:
  explicit Publisher(ChannelContext& channel) : channel_(channel) {}
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  ~Publisher() { connection_.batcher.forget(*this); }

  Failure publish(IncomingMessage& message);
  session::PublishResult publish_directly(const Metadata& metadata, std::string_view body);
  // Sends basic.return for a mandatory message that no queue took, unless a subscriber got it.
  void return_if_unrouted(const engine::EntryFailure& failure);

  void enable_confirms() { confirms_.enable(); }
  const ConfirmTracker& confirms() const { return confirms_; }
  void send_ack();
  // Whether any publish is in the batch, or has yet to be answered by the engine.
  bool has_pending() const { return !batch_.empty() || !confirms_.is_idle(); }

  // The client wants to close and storage has no room: from now on messages are dropped.
  void start_dropping();
  bool is_dropping() const { return is_dropping_; }
  void count_dropped(std::uint64_t count);

  std::uint64_t dropped() const { return dropped_; }

  // Called by the Batcher.
  void send_batch();
  bool is_in_ack_batch = false;

 private:
  bool may_publish_directly(const IncomingMessage& message) const;
  Failure publish_to_topic(const Metadata& metadata, std::string_view body);
  void expect_answer(session::CommandId id, auto handle_failures);
  void refuse(std::uint64_t first, std::uint64_t last, const core::Error& error);

  ChannelContext& channel_;
  Connection& connection_ = channel_.connection;
  ConfirmTracker confirms_;
  std::vector<EngineMessage> batch_;
  std::size_t batch_bytes_ = 0;
  std::uint64_t dropped_ = 0;
  bool has_topic_messages_in_engine_ = false;
  bool is_dropping_ = false;
};

}  // namespace holler::amqp
