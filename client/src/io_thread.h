#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "client/src/net/backoff.h"
#include "client/src/net/connection.h"
#include "client/src/net/url.h"
#include "client/src/receive/subscriptions.h"
#include "client/src/send/outbox.h"

namespace holler::detail {

// The thread that does all network I/O. It connects, moves frames between the broker and the
// outbox and subscriptions, and reconnects. Both must outlive it. Its public methods are for other
// threads.
class IoThread {
 public:
  IoThread(std::vector<Url> urls, Options options, std::shared_ptr<Waker> waker, Outbox& outbox,
           Subscriptions& subscriptions);
  ~IoThread() { stop(); }

  // Returns once connected, or throws.
  void start();
  // Sends Goodbye if connected, and waits briefly for the broker to close its side.
  void send_goodbye();
  // Returns once the thread has ended.
  void stop();

 private:
  void run();
  void connect();
  void connect_to(const Url& url);
  std::optional<Error> reconnect();
  Error run_connection(bool is_first);
  void handle(v1::ServerFrame& frame);
  void send_pending();
  void post(Event::Kind kind, std::optional<Error> reason = {});

  const std::vector<Url> urls_;
  const Options options_;
  Outbox& outbox_;
  Subscriptions& subscriptions_;
  EventLoop loop_;
  Backoff backoff_;
  FutureState first_connection_;
  FutureState finished_;
  std::atomic<bool> closing_ = false;
  std::mutex join_mutex_;
  std::thread thread_;

  std::unique_ptr<Connection> connection_;
  std::string url_;  // Of the latest connection.
  std::uint64_t connection_count_ = 0;
  bool sent_goodbye_ = false;
  std::string output_;
};

}  // namespace holler::detail
