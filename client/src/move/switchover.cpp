#include "client/src/move/switchover.h"

#include <random>

#include "client/src/errors.h"

namespace holler::detail {
namespace {

// It usually takes milliseconds. The timeout is short, because the client's publishes wait
// meanwhile.
constexpr Duration kSwitchoverTimeout = std::chrono::seconds(3);
// Once the old broker has made its cut, giving up costs messages, and the new one is most likely
// just behind in the stream.
constexpr Duration kExtensionAfterCut = std::chrono::seconds(6);

std::uint64_t random_token() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

Switchover::Switchover(Connection& from, std::unique_ptr<Connection> to, Outbox& outbox,
                       Subscriptions& subscriptions)
    : from_(from),
      to_(std::move(to)),
      outbox_(outbox),
      subscriptions_(subscriptions),
      token_(random_token()),
      deadline_(deadline_after(kSwitchoverTimeout)) {
  outbox_.queue()->set_paused(true);
}

Switchover::Status Switchover::step() {
  if (catch_error([&] { read_new_broker(); }) || has_failed_) return Status::kFailed;
  if (phase_ == Phase::kAwaitingQuiet) {
    subscribe_if_quiet();
  } else if (unanswered_ == 0 && phase_ == Phase::kSubscribing) {
    phase_ = Phase::kCutting;
    ask(from_, v1::Switchover::CUT, *to_);
    ask(*to_, v1::Switchover::CUT, from_);
  } else if (unanswered_ == 0) {
    return Status::kReady;
  }
  return has_failed_ || Clock::now() >= deadline_ ? Status::kFailed : Status::kUnderWay;
}

void Switchover::read_new_broker() {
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
void Switchover::subscribe_if_quiet() {
  if (!outbox_.queue()->is_quiet()) return;
  std::string frames;
  const auto count = subscriptions_.begin_move(frames);
  if (!count) return;
  if (!outbox_.queue()->can_move() || !subscriptions_.can_move()) {
    has_failed_ = true;
    return;
  }
  phase_ = Phase::kSubscribing;
  ask(from_, v1::Switchover::LEAVE, *to_);
  ask(*to_, v1::Switchover::ARRIVE, from_);
  to_->send(frames);
  unanswered_ += *count;
}

void Switchover::ask(Connection& broker, v1::Switchover::Step step, const Connection& other) {
  v1::ClientFrame frame;
  v1::Switchover& switchover = *frame.mutable_switchover();
  switchover.set_id(frame_id());
  switchover.set_step(step);
  switchover.set_token(token_);
  switchover.set_other_broker(other.welcome().broker());
  broker.send(frame);
  ++unanswered_;
}

void Switchover::on_result(const v1::Result& result) {
  if (result.id() != frame_id()) return;  // It is for an earlier attempt.
  count_answer(result);
  if (phase_ == Phase::kCutting) deadline_ += kExtensionAfterCut;
}

void Switchover::count_answer(const v1::Result& result) {
  --unanswered_;
  has_failed_ |= result.has_error();
}

void Switchover::cancel() {
  if (phase_ != Phase::kAwaitingQuiet) ask(from_, v1::Switchover::CANCEL, *to_);
  subscriptions_.cancel_move();
  outbox_.queue()->set_paused(false);
}

}  // namespace holler::detail
