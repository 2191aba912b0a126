#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "broker/protocols/amqp/channel/consumers.h"
#include "broker/protocols/amqp/channel/transaction.h"

namespace holler::amqp {

// What running a method other than a publish or a settlement costs. See FlowControl::spend().
constexpr std::size_t kMethodWork = 2 * core::kKiB;

// One channel, from channel.open to its close. It owns the channel's parts, and hands each frame to
// the part that runs it.
class Channel {
 public:
  Channel(ChannelContext initial, ConsumerTable& table)
      : context(std::move(initial)), consumers_(context, settlements, table) {}

  // A frame that `overtakes` deferred ones may arrive in the middle of a message.
  Failure run(const Frame& frame, bool overtakes);
  void after_answer();
  // Call it while the channel is closing. Returns true once it has closed and may be destroyed.
  bool finish_closing();

  bool is_idle() const { return !context.awaits_answer() && publisher.confirms().is_idle(); }
  bool has_uncommitted_messages() const { return transaction_ && transaction_->has_messages(); }

  // Methods for the channel as a whole.
  Failure run(const ChannelFlow& method);
  Failure run(const ChannelClose& method);
  Failure run(const ConfirmSelect& method);
  Failure run(const TxSelect& method);
  Failure run(const TxCommit& method);
  Failure run(const TxRollback& method);

  ChannelContext context;
  Publisher publisher{context};
  Settlements settlements{context, publisher};

 private:
  Failure run_method(std::string_view arguments);
  Failure on_content(const Frame& frame);
  void count_memory();

  ConnectionMemory& memory_ = context.connection.memory;
  Consumers consumers_;
  MessageAssembler assembler_{context, consumers_.reply_topic()};
  std::unique_ptr<Transaction> transaction_;
  std::size_t counted_bytes_ = 0;  // Its part of ConnectionMemory::message_bytes.
};

}  // namespace holler::amqp
