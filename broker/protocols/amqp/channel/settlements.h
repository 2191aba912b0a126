#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "broker/protocols/amqp/channel/publisher.h"
#include "broker/protocols/amqp/channel/unsettled_deliveries.h"

namespace holler::amqp {

// Settles a channel's deliveries: runs basic.ack, nack, reject and recover. A settlement goes to
// the engine at once, unless it has to wait for earlier publishes or for a transaction's commit.
class Settlements {
 public:
  Settlements(ChannelContext& channel, const Publisher& publisher)
      : channel_(channel), publisher_(publisher) {}

  Failure run(const BasicAck& method);
  Failure run(const BasicNack& method);
  Failure run(const BasicReject& method);
  Failure run(const BasicRecover& method);
  Failure run(const BasicRecoverAsync& method);

  void add_delivery(std::uint64_t tag, engine::DeliveryId delivery);
  // The deliveries that are unsettled, or settled but not committed.
  std::size_t size() const { return unsettled_.size() + uncommitted_.size(); }

  // A message that is published while jobs are unsettled may be the result of one. The job must not
  // be finished before its result is stored. A client that uses confirms ensures that itself.
  void note_publish() { may_have_published_result_ = unsettled_.size() > 0; }
  bool waits_for_publishes() const {
    return may_have_published_result_ && !publisher_.confirms().is_enabled();
  }
  // Sends the settlements whose publishes the engine has now answered.
  void send_delayed();

  void begin_transactions() { is_transactional_ = true; }
  std::vector<engine::Settle> commit();
  void roll_back();
  // Subtracts its memory from the connection's, just before the channel is destroyed.
  void release_memory();

 private:
  struct DelayedSettlement {
    std::uint64_t after_publish;
    engine::DeliveryId delivery;
    SettleAction action;
  };
  struct UncommittedSettlement {
    UnsettledDeliveries::Entry entry;
    SettleAction action;
  };

  Failure settle(std::uint64_t tag, bool multiple, SettleAction action, bool at_commit);
  void send(engine::DeliveryId delivery, SettleAction action);
  void count_memory();

  ChannelContext& channel_;
  const Publisher& publisher_;
  ConnectionMemory& memory_ = channel_.connection.memory;
  UnsettledDeliveries unsettled_;
  std::vector<DelayedSettlement> delayed_;
  std::vector<UncommittedSettlement> uncommitted_;
  std::size_t counted_bytes_ = 0;  // Its part of ConnectionMemory::tag_bytes.
  bool may_have_published_result_ = false;
  bool is_transactional_ = false;
};

}  // namespace holler::amqp
