#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "broker/core/text/units.h"
#include "broker/session/flow_control.h"

namespace holler::amqp {

// Adds up the memory that a connection's parts hold, and reports it to the broker's budget. Each
// part keeps its own counter up to date.
class ConnectionMemory {
 public:
  explicit ConnectionMemory(session::FlowControl& flow) : flow_(flow) {}

  // Reports what lasts: channels, consumers, delivery tags and read-ahead. Growth may be refused.
  core::Refusal report() {
    return flow_.set_session_memory(channels * kChannelBytes + consumers * kConsumerBytes +
                                    tag_bytes + read_ahead_);
  }
  // Reports input that has not been run yet, of which `partial_frame` bytes are in the splitter.
  void report_input(std::size_t partial_frame) {
    const std::size_t ahead = deferred_bytes - std::min(deferred_bytes, kMaxDeferredAsInput);
    if (std::exchange(read_ahead_, ahead) != ahead) report();
    flow_.set_unfinished_input(partial_frame + message_bytes + deferred_bytes - ahead,
                               std::exchange(has_finished_message, false));
  }
  // A connection reads ahead by no more than it leaves to others, so that clients that never stop
  // writing cannot use up the room that a closing one needs.
  bool may_read_ahead() const { return read_ahead_ < flow_.room_to_read_ahead(); }

  std::size_t channels = 0;
  std::size_t consumers = 0;
  std::size_t tag_bytes = 0;
  std::size_t message_bytes = 0;  // Messages that are incomplete or uncommitted.
  std::size_t deferred_bytes = 0;
  bool has_finished_message = false;  // Since report_input(). In a transaction, the commit counts.

 private:
  // Estimates, with the longest possible names.
  static constexpr std::size_t kChannelBytes = 2 * core::kKiB;
  static constexpr std::size_t kConsumerBytes = core::kKiB;
  // Deferred frames beyond this are read-ahead, which a blocked connection may keep for hours.
  static constexpr std::size_t kMaxDeferredAsInput = 512 * core::kKiB;

  session::FlowControl& flow_;
  std::size_t read_ahead_ = 0;
};

}  // namespace holler::amqp
