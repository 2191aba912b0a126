#include "client/src/receive/replay_position.h"

#include <utility>

namespace holler::detail {

ReplayPosition::ReplayPosition(const SubscribeOptions& start) : last_(start.last) {
  if (start.after > 0U) seen_ = start.after;
}

void ReplayPosition::fill(v1::Subscribe& subscribe) const {
  subscribe.set_tell_resume_after(true);
  if (last_ && !seen_) {
    subscribe.set_last(*last_);
  } else {
    subscribe.set_after(restarting_ ? 0 : seen_.value_or(0));
  }
}

void ReplayPosition::on_subscribed(const v1::Result& result) {
  const std::uint64_t newest = result.number();
  restarting_ = false;
  start_ = result.first_seq() == 0 ? newest : result.first_seq() - 1;
  if (seen_ > newest) {  // The broker's store was replaced, so its seqs are unrelated.
    seen_.reset();
    last_.reset();
  }
  resumed_at_ = seen_.value_or(0);
}

bool ReplayPosition::advance(const Batch& batch) {
  if (batch.seqs.empty()) return false;
  // The broker reports no gap for a replay after 0, so only seq 1 proves that nothing was trimmed.
  return std::exchange(seen_, batch.seqs.back()) == 0U && batch.seqs.front() != 1;
}

void ReplayPosition::on_replay_end(std::uint64_t seq) {
  // At 0, advance() must still check the first message for a gap.
  if (seen_ > 0U && seen_ < seq) seen_ = seq;
}

void ReplayPosition::on_disconnected() {
  restarting_ = false;
  if (!seen_) seen_ = start_;
}

}  // namespace holler::detail
