#include <fmt/format.h>

#include "broker/protocols/amqp/session.h"

namespace holler::amqp {
namespace {

// Shorter pauses are part of any burst, and clients log each one that they are told of.
constexpr core::Duration kLongHold{250};
constexpr core::Duration kProbeInterval{500};
// A consumer that keeps making room gets all that was sent before a close.
constexpr core::Duration kWaitBeforeGivingUp = std::chrono::seconds(3);
constexpr std::size_t kMostDeferred = 256 * core::kKiB;
// More than the sockets' own buffers hold.
constexpr std::size_t kMostReadAhead = 16 * core::kMiB;

}  // namespace

void Session::on_paused() { hold_timer_.start(kLongHold); }

void Session::on_resumed() {
  is_long_held_ = false;
  tell_if_blocked();
}

void Session::on_storage_blocked(const engine::Blocked& blocked) {
  if (context_.transport().is_closing())
    return;  // Its messages are being refused, and have found no room.
  storage_block_ = blocked.reason;
  blocked_for_ = {};
  tell_if_blocked();
  probe_timer_.start(kProbeInterval);
  context_.flow().resume_later();
}

void Session::tell_if_blocked() {
  const bool should_know = is_long_held_ || is_blocked();
  if (!hears_blocked_ || std::exchange(was_told_blocked_, should_know) == should_know) return;
  if (!should_know) {
    write(0, ConnectionUnblocked());
  } else if (is_long_held_) {
    write(0, ConnectionBlocked{"a subscriber is behind, or memory is short"});
  } else {
    write(0, ConnectionBlocked{storage_block_});
  }
}

bool Session::is_storage_saturated() { return is_blocked() && context_.storage().is_busy(); }

// Only reading on can show whether a close, or the ack that would make room, is behind the
// publishes. That is worth memory only when nothing else has helped. None takes more than it
// leaves, so that those who never stop writing do not use up the room of one who closes.
bool Session::may_defer_more() {
  if (deferred_bytes_ == 0) return true;
  if (deferred_bytes_ < kMostDeferred && !is_storage_saturated()) return true;
  return blocked_for_ >= kWaitBeforeGivingUp && deferred_bytes_ < kMostReadAhead &&
         read_ahead_ < context_.flow().room_to_read_ahead();
}

// A client that waits for room may not be read, so only a write can show that it has gone. Its own
// jobs or exclusive queues may be what takes the room.
void Session::probe() {
  if (!is_blocked() || !context_.transport().is_open()) return;
  if (context_.transport().connection().has_lost_output()) {
    context_.transport().cut_off(
        {core::ErrorCode::kTimeout, "it left while its messages waited for room"});
    return;
  }
  write_heartbeat();
  probe_timer_.start(kProbeInterval);
  blocked_for_ += kProbeInterval;
  if (blocked_for_ < kWaitBeforeGivingUp) return;
  const bool is_leaving =
      stage_ >= Stage::kLeaving || context_.transport().connection().has_input_ended();
  for (auto& [number, channel] : channels_) {
    const bool is_closing = is_leaving || channel.deferred.has_channel_close();
    if (!is_closing || std::exchange(channel.has_given_up, true)) continue;
    unstored_reason_ = storage_block_;
    if (channel.serial != 0) context_.storage().abandon(channel.serial);
  }
  context_.flow().resume_later();
}

void Session::count_unstored(Channel& channel, std::uint64_t count) {
  channel.unstored += count;
  unstored_ += count;
}

Fault Session::unstored_fault(std::uint64_t count) const {
  return {Code::kResourceError,
          fmt::format("{} not stored before the close: {}",
                      count == 1 ? "1 message was" : fmt::format("{} messages were", count),
                      unstored_reason_),
          BasicPublish::kId};
}

}  // namespace holler::amqp
