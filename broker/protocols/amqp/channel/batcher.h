#pragma once

#include <memory>
#include <vector>

#include "broker/net/events.h"
#include "broker/session/context.h"

namespace holler::amqp {

class Publisher;
struct Metadata;

using SettleAction = engine::Settle::Action;

// Batches what a connection's channels produce during one read: publishes and settlements for the
// engine, and confirms for the client. It keeps them in the order that the client relies on.
class Batcher {
 public:
  explicit Batcher(session::SessionContext& session);

  // Only one channel at a time may collect publishes, so this sends any other channel's batch.
  void begin_publishes(Publisher& publisher);
  void send_publishes();
  void add_settlement(engine::DeliveryId delivery, SettleAction action);
  void send_settlements();
  // Has the publisher send its basic.ack at the next flush(), so that one covers many messages.
  void add_ack(Publisher& publisher);
  // For acks that are added outside a read: sends them later in this iteration of the event loop.
  void send_acks_soon();
  void send_acks();
  void flush();

  void forget(const Publisher& publisher);
  // Drops everything and frees its memory.
  void clear();

  // MessageAssembler's cache. flush() empties it, so that a change of rights takes effect.
  std::shared_ptr<const Metadata> last_metadata;

 private:
  session::SessionContext& session_;
  Publisher* publisher_ = nullptr;
  engine::Settle settlements_;
  std::vector<Publisher*> acks_;
  net::Timer ack_timer_;
};

}  // namespace holler::amqp
