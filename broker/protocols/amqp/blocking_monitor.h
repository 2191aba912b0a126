#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/codec/error.h"
#include "broker/protocols/amqp/frame_writer.h"
#include "broker/session/context.h"

namespace holler::amqp {

// Messages that could not be stored while a channel or the connection was closing. The client is
// told with an error in place of close-ok.
struct DroppedMessages {
  std::uint64_t count = 0;  // Since a channel was last opened.
  std::string reason;

  Error error(std::uint64_t messages) const;
};

// Tracks whether a connection's publishes must wait, and sends connection.blocked and unblocked.
// It is "paused" while a subscriber is behind, and "blocked" while storage has no room.
class BlockingMonitor {
 public:
  // `on_stalled` is called repeatedly while is_stalled().
  BlockingMonitor(session::SessionContext& session, FrameWriter& writer,
                  std::function<void()> on_stalled);

  // Called if the client understands connection.blocked.
  void enable_notifications() { notifies_client_ = true; }
  void on_paused();
  void on_resumed();
  // An empty reason means that there is room again.
  void on_blocked(std::string_view reason);

  bool is_blocked() const { return !reason_.empty(); }
  const std::string& reason() const { return reason_; }
  // Blocked, with as many commands waiting in storage as one connection may have.
  bool is_blocked_and_busy() const { return is_blocked() && session_.storage().is_busy(); }
  // Blocked for several seconds, in which no message was stored.
  bool is_stalled() const;

 private:
  void notify_client();
  void probe();

  session::SessionContext& session_;
  FrameWriter& writer_;
  std::function<void()> on_stalled_;
  net::Timer pause_timer_;
  net::Timer probe_timer_;
  std::string reason_;
  core::Duration blocked_for_{0};
  bool is_long_paused_ = false;
  bool notifies_client_ = false;
  bool has_sent_blocked_ = false;
};

}  // namespace holler::amqp
