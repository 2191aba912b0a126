#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "broker/protocols/amqp/channel/consumers.h"
#include "broker/protocols/amqp/channel/topology.h"
#include "broker/protocols/amqp/channel/transaction.h"

namespace holler::amqp {

// What running a method other than a publish or a settlement costs. See FlowControl::spend().
constexpr std::size_t kMethodWork = 2 * core::kKiB;

// One channel, from channel.open to its close. It owns the channel's parts, and hands each frame to
// the part that runs it.
class Channel {
 public:
  Channel(ChannelContext context, Batcher& batcher, Blocking& blocking, ConsumerTable& consumers,
          ConnectionMemory& memory);

  // A frame that `overtakes` deferred ones may arrive in the middle of a message.
  Failure run(const Frame& frame, bool overtakes);
  void after_answer();
  // Call it while the channel is closing. Returns true once it has closed and may be destroyed.
  bool finish_closing();

  bool is_idle() const { return !context_.is_calling() && publisher_.confirms().is_idle(); }
  bool has_uncommitted_messages() const { return transaction_ && transaction_->has_messages(); }
  ChannelContext& context() { return context_; }
  Publisher& publisher() { return publisher_; }
  Settlements& settlements() { return settlements_; }

  // Methods for the channel as a whole.
  Failure run(const ChannelFlow& method);
  Failure run(const ChannelClose& method);
  Failure run(const ConfirmSelect& method);
  Failure run(const TxSelect& method);
  Failure run(const TxCommit& method);
  Failure run(const TxRollback& method);

 private:
  Failure run_method(std::string_view arguments);
  Failure take_content(const Frame& frame);
  void count_memory();

  ChannelContext context_;
  ConnectionMemory& memory_;
  Publisher publisher_;
  Settlements settlements_;
  Consumers consumers_;
  MessageAssembler assembler_;
  Topology topology_;
  std::unique_ptr<Transaction> transaction_;
  std::size_t counted_bytes_ = 0;
};

}  // namespace holler::amqp
