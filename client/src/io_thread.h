#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "client/src/login/token_renewer.h"
#include "client/src/move/move_attempt.h"
#include "client/src/move/move_schedule.h"
#include "client/src/move/old_connection.h"
#include "client/src/net/backoff.h"
#include "client/src/net/connection.h"
#include "client/src/net/url.h"
#include "client/src/receive/subscriptions.h"
#include "client/src/send/outbox.h"

namespace holler::detail {

// The thread that does all network I/O. It connects, moves frames between the broker and the
// outbox and subscriptions, reconnects, and moves away from a broker that is draining. Both must
// outlive it. Its public methods are for other threads.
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
  // The options for one attempt to connect, with a new token if the application supplies them.
  Options options_for_login();

  std::optional<Error> reconnect();
  Error run_connection(bool is_first);
  Deadline exchange_frames();
  void handle(v1::ServerFrame& frame, std::size_t wire_size);
  void handle_result(v1::Result& result);
  void send_pending();
  void renew_token();
  // It must be the first frame, since the right to private messages comes with the nick.
  void restore_nick(Connection& connection) const;

  void on_draining(const v1::Draining& warning);
  // When the next attempt to move is due; nothing if none is scheduled.
  std::optional<Deadline> next_move() const;
  void begin_attempt();
  void continue_attempt();
  void switch_connections();
  void leave_old_connection();

  void post(Event::Kind kind, std::optional<Error> reason = {});

  const std::vector<Url> urls_;
  TokenSource token_source_;
  Options options_;
  Outbox& outbox_;
  Subscriptions& subscriptions_;
  EventLoop loop_;
  Backoff backoff_;
  TokenRenewer token_renewer_;
  FutureState first_connection_;
  FutureState finished_;
  std::atomic<bool> closing_ = false;
  std::mutex join_mutex_;
  std::thread thread_;

  std::unique_ptr<Connection> connection_;
  // The three stages of a move. The schedule lasts until an attempt has succeeded.
  std::optional<MoveSchedule> move_schedule_;
  std::optional<MoveAttempt> attempt_;
  std::optional<OldConnection> old_connection_;
  std::string url_;                  // Of the latest connection.
  std::optional<v1::SetNick> nick_;  // The last that a broker has confirmed.
  std::uint64_t connection_count_ = 0;
  bool sent_goodbye_ = false;
  std::string output_;
};

}  // namespace holler::detail
