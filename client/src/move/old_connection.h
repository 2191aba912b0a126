#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "client/src/net/connection.h"
#include "client/src/receive/subscriptions.h"
#include "client/src/send/outbox.h"

namespace holler::detail {

// The connection that the client has moved from. It stays until its last deliveries and answers
// have come and its jobs are settled, and then says Goodbye. It runs on the I/O thread.
class OldConnection {
 public:
  OldConnection(std::unique_ptr<Connection> connection, Outbox& outbox,
                Subscriptions& subscriptions)
      : connection_(std::move(connection)), outbox_(outbox), subscriptions_(subscriptions) {}

  Deadline next_poll() const { return connection_->next_poll(); }
  // False once the connection has ended.
  bool receive(const std::function<void(v1::Result&)>& on_result);
  void send(const v1::ClientFrame& frame) {
    if (!sent_goodbye_) connection_->send(frame);
  }
  // If the client is closing, it leaves at once.
  void send_pending(bool is_closing);

 private:
  const std::unique_ptr<Connection> connection_;
  Outbox& outbox_;
  Subscriptions& subscriptions_;
  bool sent_goodbye_ = false;
};

}  // namespace holler::detail
