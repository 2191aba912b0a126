#pragma once

#include <cstdint>
#include <optional>

#include "client/src/receive/batch.h"
#include "holler/options.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// How far a subscription has read in history, so that it can resume there after a reconnect. A seq
// is a message's number in the broker's history. Not thread-safe.
class ReplayPosition {
 public:
  explicit ReplayPosition(const SubscribeOptions& start);

  // Sets where the replay starts.
  void fill(v1::Subscribe& subscribe) const;
  // The broker answered `gap`: ask for all that remains, and skip what was seen.
  void restart_after_gap() { restarting_ = true; }
  void on_subscribed(const v1::Result& result);

  bool has_seen(const Message& message) const {
    return message.seq() != 0 && message.seq() <= resumed_seq_;
  }
  // Moves past the batch. True if messages before it may have been missed.
  [[nodiscard]] bool advance(const Batch& batch);
  // The replay ended at `seq`. Resuming from before that would report the same gaps again.
  void on_replay_end(std::uint64_t seq);
  void on_disconnected();
  // It wants only history, and has had all that there was when the broker answered.
  bool is_at_end() const { return is_history_only_ && has_caught_up_; }

 private:
  std::optional<std::uint64_t> last_count_;
  std::optional<std::uint64_t> delivered_seq_;     // Everything up to this seq has been delivered.
  std::optional<std::uint64_t> replay_start_seq_;  // The broker began to deliver after it.
  std::uint64_t resumed_seq_ = 0;
  std::uint64_t newest_seq_ = 0;  // The broker's, when it answered.
  bool restarting_ = false;
  bool is_history_only_;
  bool has_caught_up_ = false;
};

}  // namespace holler::detail
