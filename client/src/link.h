#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/src/backoff.h"
#include "client/src/connection.h"
#include "client/src/outbox.h"
#include "client/src/subscriptions.h"
#include "client/src/url.h"

namespace holler::detail {

// The work of the I/O thread: it connects, carries frames between the broker and the outbox and the
// subscriptions, and connects again.
class Link {
 public:
  Link(std::vector<Url> urls, Options options, std::shared_ptr<Doorbell> doorbell, Outbox& outbox,
       Subscriptions& subscriptions);

  // Returns once stopped, or once it may not connect again.
  void run();

  // For other threads.
  void await_first_connection() { first_connection_.get(); }
  void stop() { loop_.stop(); }

 private:
  void connect();
  void connect_to(const Url& url);
  bool reconnect();
  Error converse(bool is_first);
  void handle(v1::ServerFrame& frame);
  void send_what_waits();

  const std::vector<Url> urls_;
  const Options options_;
  Outbox& outbox_;
  Subscriptions& subscriptions_;
  Loop loop_;
  Backoff backoff_;
  Outcome first_connection_;

  std::unique_ptr<Connection> connection_;
  std::string url_;            // Of the latest connection.
  std::size_t restoring_ = 0;  // Subscriptions that kReconnected waits for.
  std::string output_;
};

}  // namespace holler::detail
