#include "broker/protocols/amqp/channel/batcher.h"

#include "broker/protocols/amqp/channel/publisher.h"

namespace holler::amqp {

Batcher::Batcher(session::SessionContext& session)
    : session_(session), ack_timer_(session.transport().loop(), [this] { send_acks(); }) {}

void Batcher::begin_publishes(Publisher& publisher) {
  if (publisher_ == &publisher) return;
  send_publishes();
  send_settlements();  // They must not wait behind the new batch, which may be blocked.
  publisher_ = &publisher;
}

void Batcher::send_publishes() {
  if (publisher_ != nullptr) std::exchange(publisher_, nullptr)->send_batch();
}

void Batcher::add_settlement(engine::DeliveryId delivery, SettleAction action) {
  if (action != settlements_.action && !settlements_.deliveries.empty()) flush();
  settlements_.action = action;
  settlements_.is_unconfirmed = true;
  settlements_.deliveries.push_back(delivery);
}

void Batcher::send_settlements() {
  if (!settlements_.deliveries.empty()) session_.storage().submit(std::exchange(settlements_, {}));
}

void Batcher::add_ack(Publisher& publisher) {
  if (!std::exchange(publisher.is_in_ack_batch, true)) acks_.push_back(&publisher);
}

void Batcher::send_acks_soon() {
  if (!acks_.empty() && !ack_timer_.running()) ack_timer_.start(core::Duration(0));
}

void Batcher::send_acks() {
  for (Publisher* publisher : acks_) {
    publisher->is_in_ack_batch = false;
    publisher->send_ack();
  }
  acks_.clear();
}

// Publishes go first, because a worker acks a job after it has published the result.
void Batcher::flush() {
  send_publishes();
  send_settlements();
  send_acks();
  last_metadata.reset();
}

void Batcher::forget(const Publisher& publisher) {
  if (publisher_ == &publisher) publisher_ = nullptr;
  std::erase(acks_, &publisher);
}

void Batcher::clear() {
  publisher_ = nullptr;
  last_metadata.reset();
  std::exchange(settlements_, {});  // Unlike an assignment, this frees the capacity.
  std::exchange(acks_, {});
}

}  // namespace holler::amqp
