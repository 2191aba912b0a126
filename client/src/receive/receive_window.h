#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace holler::detail {

// Flow control for deliveries. The I/O thread never stops reading, so memory is bounded by granting
// the broker only as many bytes as the receive buffer has room for. Not thread-safe.
class ReceiveWindow {
 public:
  explicit ReceiveWindow(std::size_t capacity)
      : capacity_(static_cast<std::int64_t>(std::clamp<std::size_t>(capacity, 1, INT64_MAX))) {}

  // These count bytes on the wire.
  void reset(std::int64_t granted) { granted_ = granted; }
  void on_granted(std::int64_t bytes) { granted_ += bytes; }
  void on_received(std::size_t bytes) { granted_ -= static_cast<std::int64_t>(bytes); }
  // These count the memory of messages that the application has not handled yet.
  void reserve(std::size_t bytes) { buffered_ += static_cast<std::int64_t>(bytes); }
  void release(std::size_t bytes) {
    buffered_ -= static_cast<std::int64_t>(bytes);
    excess_ -= std::min(excess_, static_cast<std::int64_t>(bytes / 2));
  }
  // After a move, the old broker's backlog may overfill the buffer. With no window until that is
  // gone, the new broker would take the reader for stalled. So it gets half of what is released.
  void allow_excess() { excess_ = std::max(excess_, buffered_ - capacity_); }

  // How much to grant now, or 0 if it is too little to be worth a frame. Closing ignores the
  // capacity: what remains is finite, and must not be held up by a full inbox.
  std::int64_t grant_due(bool closing) const {
    const std::int64_t room = closing ? kMaxGrant : capacity_ - (buffered_ - excess_);
    const std::int64_t grant = std::min(room, kMaxGrant) - granted_;
    return grant > std::min(capacity_, kMaxGrant) / 8 ? grant : 0;
  }

 private:
  // Small messages take far more room in memory than on the wire, so room is granted in parts.
  static constexpr std::int64_t kMaxGrant = 1024 * 1024;

  std::int64_t capacity_;
  std::int64_t granted_ = 0;
  std::int64_t buffered_ = 0;
  std::int64_t excess_ = 0;  // How far the buffer may exceed its capacity for now.
};

}  // namespace holler::detail
