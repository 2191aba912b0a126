#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "client/src/move/move_schedule.h"
#include "client/src/net/connection.h"
#include "client/src/receive/subscriptions.h"
#include "client/src/send/outbox.h"

namespace holler::detail {

// One attempt to move to another broker: it subscribes there, and has the two brokers agree on a
// cut in the live messages. Until it is ready nothing is delivered from the new broker, and nothing
// is published there, so it can be given up at any point. It runs on the I/O thread, and never
// waits.
class MoveAttempt {
 public:
  enum class Status { kUnderWay, kReady, kFailed };
  // With its size on the wire.
  using EarlyFrames = std::vector<std::pair<v1::ServerFrame, std::size_t>>;

  // Set in the id of its frames.
  static constexpr std::uint64_t kSwitchoverId = std::uint64_t{1} << 62U;

  MoveAttempt(Connection& from, std::unique_ptr<Connection> to, Outbox& outbox,
              Subscriptions& subscriptions, const MoveSchedule& schedule);

  // Call after each wait of the loop, which must end by next_step().
  Status step();
  Deadline next_step() const { return std::min(deadline_, to_->next_poll()); }
  // For a Result from the old broker whose id has kSwitchoverId.
  void on_result(const v1::Result& result);

  // Goes on with the old broker.
  void cancel();
  // Once it is ready: the new connection, and the frames from it that are yet to be handled.
  std::unique_ptr<Connection> take_connection() { return std::move(to_); }
  EarlyFrames take_early_frames() { return std::move(early_frames_); }

 private:
  // Each lasts until all its frames are answered.
  enum class Phase {
    kProbing,  // The client holds nothing back until the old broker's store has answered.
    kPausing,
    kLeaving,
    kSubscribing,
    kCatchingUp,  // The old broker delivers the history that came before the new subscriptions.
    kCutting,     // Only now can giving up cost messages.
    kDone,
  };

  void read_new_broker();
  void advance();
  void leave_if_answered();
  void subscribe();
  void set_deadline(Duration timeout) { deadline_ = std::min(deadline_after(timeout), end_); }
  void ask(Connection& broker, v1::Switchover::Step step, const Connection& other);
  void count_answer(const v1::Result& result);
  std::uint64_t frame_id() const { return kSwitchoverId | (token_ >> 2U); }

  Connection& from_;
  std::unique_ptr<Connection> to_;
  Outbox& outbox_;
  Subscriptions& subscriptions_;
  const std::uint64_t token_;
  const Duration timeout_;
  const Deadline end_;
  Deadline deadline_;
  Phase phase_ = Phase::kProbing;
  std::size_t unanswered_ = 0;
  bool has_failed_ = false;
  bool is_old_broker_replaying_ = false;
  EarlyFrames early_frames_;
};

}  // namespace holler::detail
