#include "client/src/move/move_attempt.h"

#include <random>
#include <string>

#include "client/src/errors.h"

namespace holler::detail {
namespace {

std::uint64_t random_token() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

MoveAttempt::MoveAttempt(Connection& from, std::unique_ptr<Connection> to, Outbox& outbox,
                         Subscriptions& subscriptions, const MoveSchedule& schedule)
    : from_(from),
      to_(std::move(to)),
      outbox_(outbox),
      subscriptions_(subscriptions),
      token_(random_token()),
      timeout_(schedule.attempt_timeout()),
      end_(schedule.end()) {
  set_deadline(timeout_);
  ask(from_, v1::Switchover::CATCH_UP, *to_);
}

MoveAttempt::Status MoveAttempt::step() {
  if (catch_error([&] { read_new_broker(); }) || has_failed_) return Status::kFailed;
  if (unanswered_ == 0) advance();
  if (phase_ == Phase::kDone) return Status::kReady;
  return has_failed_ || Clock::now() >= deadline_ ? Status::kFailed : Status::kUnderWay;
}

void MoveAttempt::advance() {
  switch (phase_) {
    case Phase::kProbing:
      phase_ = Phase::kPausing;
      outbox_.queue()->set_paused(true);
      set_deadline(timeout_);
      [[fallthrough]];
    case Phase::kPausing:
      leave_if_answered();
      break;
    case Phase::kLeaving:
      subscribe();
      break;
    case Phase::kSubscribing:
      phase_ = Phase::kCatchingUp;
      ask(from_, v1::Switchover::CATCH_UP, *to_);
      break;
    case Phase::kCatchingUp:
      phase_ = Phase::kCutting;
      // Giving up would cost messages, and a late broker is most likely just behind in the stream.
      set_deadline(2 * timeout_);
      ask(from_, v1::Switchover::CUT, *to_);
      ask(*to_, v1::Switchover::CUT, from_);
      break;
    case Phase::kCutting:
    case Phase::kDone:
      phase_ = Phase::kDone;
  }
}

void MoveAttempt::read_new_broker() {
  to_->poll();
  while (v1::ServerFrame* frame = to_->next_frame()) {
    if (frame->has_result()) {
      count_answer(frame->result());
    } else {
      early_frames_.emplace_back(std::move(*frame), to_->frame_size());
    }
  }
}

// All that the client has published must come before the cut.
void MoveAttempt::leave_if_answered() {
  if (!outbox_.queue()->has_all_publish_answers() || !subscriptions_.begin_move()) return;
  if (!outbox_.queue()->can_move() || !subscriptions_.can_move()) {
    has_failed_ = true;
    return;
  }
  phase_ = Phase::kLeaving;
  ask(from_, v1::Switchover::LEAVE, *to_);
}

void MoveAttempt::subscribe() {
  phase_ = Phase::kSubscribing;
  ask(*to_, v1::Switchover::ARRIVE, from_);
  std::string frames;
  unanswered_ += subscriptions_.subscribe_on_new_broker(is_old_broker_replaying_, frames);
  to_->send(frames);
}

void MoveAttempt::ask(Connection& broker, v1::Switchover::Step step, const Connection& other) {
  v1::ClientFrame frame;
  v1::Switchover& switchover = *frame.mutable_switchover();
  switchover.set_id(frame_id());
  switchover.set_step(step);
  switchover.set_token(token_);
  switchover.set_other_broker(other.welcome().broker());
  broker.send(frame);
  ++unanswered_;
}

void MoveAttempt::on_result(const v1::Result& result) {
  if (result.id() != frame_id()) return;  // It is for an earlier attempt.
  count_answer(result);
  is_old_broker_replaying_ |= result.replaying();
}

void MoveAttempt::count_answer(const v1::Result& result) {
  --unanswered_;
  has_failed_ |= result.has_error();
}

void MoveAttempt::cancel() {
  if (phase_ >= Phase::kLeaving) ask(from_, v1::Switchover::CANCEL, *to_);
  subscriptions_.cancel_move();
  outbox_.queue()->set_paused(false);
}

}  // namespace holler::detail
