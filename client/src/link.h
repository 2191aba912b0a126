#pragma once

#include <atomic>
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
  // Ends the connection in order, if there is one, and waits a little for the broker to agree.
  void say_goodbye();
  void stop() { loop_.stop(); }

 private:
  void connect();
  void connect_to(const Url& url);
  std::optional<Error> reconnect();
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
  Outcome end_;
  std::atomic<bool> leaving_ = false;

  std::unique_ptr<Connection> connection_;
  std::string url_;  // Of the latest connection.
  std::uint64_t connections_ = 0;
  bool said_goodbye_ = false;
  std::string output_;
};

}  // namespace holler::detail
