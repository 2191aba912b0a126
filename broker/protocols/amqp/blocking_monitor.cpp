#include "broker/protocols/amqp/blocking_monitor.h"

#include <fmt/format.h>

#include "broker/protocols/amqp/codec/methods.h"

namespace holler::amqp {
namespace {

// Shorter pauses are part of any burst, and clients log every connection.blocked.
constexpr core::Duration kLongPause{250};
constexpr core::Duration kProbeInterval{500};
// Long enough that a consumer that keeps making room gets all that was sent before a close.
constexpr core::Duration kStallTime = std::chrono::seconds(3);

}  // namespace

Error DroppedMessages::error(std::uint64_t messages) const {
  const auto subject = messages == 1 ? "1 message was" : fmt::format("{} messages were", messages);
  return {kResourceError, fmt::format("{} not stored before the close: {}", subject, reason),
          BasicPublish::kId};
}

BlockingMonitor::BlockingMonitor(session::SessionContext& session, FrameWriter& writer,
                                 std::function<void()> on_stalled)
    : session_(session),
      writer_(writer),

      on_stalled_(std::move(on_stalled)),
      pause_timer_(session.transport().loop(),
                   [this] {
                     is_long_paused_ = session_.flow().is_paused();
                     notify_client();
                   }),
      probe_timer_(session.transport().loop(), [this] { probe(); }) {}

void BlockingMonitor::on_paused() { pause_timer_.start(kLongPause); }

void BlockingMonitor::on_resumed() {
  is_long_paused_ = false;
  notify_client();
}

void BlockingMonitor::on_blocked(std::string_view reason) {
  // While closing, the wait ends because the messages are refused, not because there is room.
  if (session_.transport().is_closing()) return;
  reason_ = reason;
  blocked_for_ = {};
  notify_client();
  probe_timer_.start(kProbeInterval);
  session_.flow().resume_later();
}

bool BlockingMonitor::is_stalled() const { return blocked_for_ >= kStallTime; }

void BlockingMonitor::notify_client() {
  const bool must_wait = is_long_paused_ || is_blocked();
  if (!notifies_client_ || std::exchange(has_sent_blocked_, must_wait) == must_wait) return;
  if (!must_wait) {
    writer_.send(0, ConnectionUnblocked());
  } else if (is_long_paused_) {
    writer_.send(0, ConnectionBlocked{"a subscriber is behind, or memory is short"});
  } else {
    writer_.send(0, ConnectionBlocked{reason_});
  }
}

// A blocked client may not be read, so only a write can show that it has gone. That matters because
// its own unacknowledged jobs or exclusive queues may be what fills storage.
void BlockingMonitor::probe() {
  if (!is_blocked() || !session_.transport().is_open()) return;
  if (session_.transport().connection().has_lost_output()) {
    session_.transport().cut_off(
        {core::ErrorCode::kTimeout, "it left while its messages waited for room"});
    return;
  }
  writer_.send_heartbeat();
  probe_timer_.start(kProbeInterval);
  blocked_for_ += kProbeInterval;
  if (is_stalled()) on_stalled_();
}

}  // namespace holler::amqp
