#pragma once

#include <memory>
#include <vector>

#include "broker/net/events.h"
#include "broker/protocols/amqp/channel/message_assembler.h"

namespace holler::amqp {

class Publisher;

using SettleAction = engine::Settle::Action;

// Batches what a connection's channels produce during one read: publishes and settlements for the
// engine, and confirms for the client. It keeps them in the order that the client relies on.
class Batcher {
 public:
  explicit Batcher(session::SessionContext& session);

  // Only one channel at a time has a batch of publishes. This sends that of any other.
  void begin_publishes(Publisher& publisher);
  void send_publishes();
  void add_settlement(engine::DeliveryId delivery, SettleAction action);
  void send_settlements();
  void add_ack(Publisher& publisher) { acks_.push_back(&publisher); }
  // For acks that are added outside a read: sends them later in this iteration of the event loop.
  void send_acks_soon();
  void send_acks();
  void flush();

  void forget(const Publisher& publisher);
  // Drops everything and frees its memory.
  void clear();
  // Kept until the next flush(), so that a change of the user's rights takes effect.
  std::shared_ptr<const Metadata>& last_metadata() { return last_metadata_; }

 private:
  session::SessionContext& session_;
  Publisher* publisher_ = nullptr;
  engine::Settle settlements_;
  std::vector<Publisher*> acks_;
  net::Timer ack_timer_;
  std::shared_ptr<const Metadata> last_metadata_;
};

}  // namespace holler::amqp
